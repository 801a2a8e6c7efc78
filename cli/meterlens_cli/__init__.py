"""The `meterlens` command."""
