"""The `meterlens` command."""

import sys

import typer

from meterlens_cli.commands import backup, health, imports, sender, serving, sources
from meterlens_cli.commands import data as data_commands
from meterlens_cli.commands import jobs as job_commands
from meterlens_cli.commands import keys as key_commands
from meterlens_cli.commands import models as model_commands
from meterlens_cli.commands.overloads import overloads
from meterlens_cli.demo.command import demo
from meterlens_cli.output import printable
from meterlens_shared.errors import MeterlensError

app = typer.Typer(
    help="Smart-meter analytics that a utility runs itself.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, serving.serve, serving.run, serving.migrate, backup.backup, backup.restore, health.health):
    app.command(rich_help_panel="Run")(command)
app.command("import", rich_help_panel="Use")(data_commands.import_file)
app.command(rich_help_panel="Use")(model_commands.train)
app.command(rich_help_panel="Use")(data_commands.forecast)
app.command(rich_help_panel="Use")(overloads)
app.command(rich_help_panel="Use")(data_commands.view)
app.command(rich_help_panel="Use")(sender.send_windows)
for name, commands in {"imports": imports.imports, "profiles": imports.profiles, "readings": imports.readings}.items():
    app.add_typer(commands, name=name, rich_help_panel="Use")
app.add_typer(sources.app, name="sources", rich_help_panel="Use")
for name, group in {"keys": key_commands, "models": model_commands, "jobs": job_commands}.items():
    app.add_typer(group.app, name=name, rich_help_panel="Manage")


def _explain(error: Exception) -> str | None:
    """Describe a failure that the operator can cure, or return None for a fault of our own."""
    if isinstance(error, MeterlensError | OSError):
        return str(error)
    from pydantic import ValidationError
    from pydantic_settings import SettingsError

    from meterlens_shared.failures import as_problem

    if isinstance(error, ValidationError) and error.title == "Settings":
        faults = ([*(f"METERLENS_{name}".upper() for name in each["loc"][:1]), each["msg"]] for each in error.errors())
        return "; ".join(map(": ".join, faults))
    if isinstance(error, SettingsError):
        return f"{error}. A list or a mapping is written as JSON."
    problem = as_problem(error)
    return problem.detail if problem.status != 500 else None


def main() -> None:
    try:
        app()
    except Exception as error:
        if (explanation := _explain(error)) is None:
            raise
        sys.exit(f"meterlens: {printable(explanation)}")
