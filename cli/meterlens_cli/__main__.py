from meterlens_cli.main import main

main()
