"""Sources that files are fetched from unattended."""

import json
from typing import Annotated, Any

import typer

from meterlens import sources
from meterlens.connection import without_none
from meterlens.sources import source_path
from meterlens_cli.client import DEFAULT_URL, Client, Key, Url
from meterlens_cli.output import print_json, print_table, printable
from meterlens_shared.errors import InvalidInput

app = typer.Typer(help="Fetch files unattended, from a folder, SFTP, S3 or a URL.", no_args_is_help=True)


@app.command("list")
def list_sources(url: Url = DEFAULT_URL, key: Key = None) -> None:
    """List the sources."""
    rows = (
        {**each, "type": each["place"]["type"], "alarms": [alarm["kind"] for alarm in each["alarms"]]}
        for each in Client(url, key).items("/v1/sources")
    )
    print_table(rows, ["name", "type", "kind", "paused", "last_file_at", "next_due_at", "alarms", "error"])


@app.command()
def show(name: str, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """Print a source, without its credentials."""
    print_json(Client(url, key).call("GET", source_path(name)))


@app.command()
def save(
    name: str,
    file: Annotated[typer.FileText, typer.Argument(help="Its definition in JSON, or - for standard input.")],
    url: Url = DEFAULT_URL,
    key: Key = None,
) -> None:
    """Create or replace a source. It is read from a file, so that no credentials stand on a command line."""
    try:
        definition = json.load(file)
    except ValueError as error:
        raise InvalidInput(f"{file.name} is not JSON: {error}.") from None
    print_json(Client(url, key).call("PUT", source_path(name), json=definition))


@app.command("test")
def try_source(name: str, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """Connect, say what would be taken, and make a dry run of the latest file. It fails if that is refused."""
    trial = sources.try_out(Client(url, key), name)
    print_table(trial["files"], ["name", "size_bytes", "modified_at", "verdict"])
    print(f"Found: {trial['found']}. Matching: {trial['matching']}.")
    _report([trial["dry_run"]] if trial["dry_run"] else [])


@app.command()
def fetch(
    name: str,
    retry: Annotated[int | None, typer.Option(help="The id of a refused or undone file, to take it again.")] = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
) -> None:
    """Look now, and wait for the imports. It fails if a file is refused."""
    outcome = sources.fetch(Client(url, key), name, retry)
    counts = "Duplicates: {duplicates}. Too large: {too_large}. Waiting: {waiting}.".format_map(outcome)
    print(f"Taken: {len(outcome['imports'])}. {counts}")
    _report(outcome["imports"])
    if outcome["too_large"]:
        raise typer.Exit(1)


def _report(imports: list[dict[str, Any]]) -> None:
    for each in imports:
        ending = each["error"]["detail"] if each["error"] else each["status"]
        print(printable(f"{'Dry run' if each['dry_run'] else 'Import'} {each['id']} of {each['file_name']}: {ending}"))
    if any(each["status"] != "succeeded" for each in imports):
        raise typer.Exit(1)


@app.command()
def files(name: str, status: str | None = None, limit: int = 20, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """List the latest files that a source has found."""
    found = Client(url, key).call("GET", f"{source_path(name)}/files", params=without_none(status=status, limit=limit))
    print_table(found["items"], ["id", "name", "status", "recorded_at", "import_id", "reason"])


@app.command()
def pause(name: str, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """Stop a source's scheduled looks."""
    Client(url, key).call("POST", f"{source_path(name)}/pause")


@app.command()
def resume(name: str, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """Start them again, also after a restore."""
    Client(url, key).call("POST", f"{source_path(name)}/resume")


@app.command()
def delete(name: str, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """Delete a source with its memory of files. What it imported stays."""
    Client(url, key).call("DELETE", source_path(name))


@app.command()
def alarms(url: Url = DEFAULT_URL, key: Key = None) -> None:
    """List the open alarms."""
    found = Client(url, key).items("/v1/source-alarms")
    print_table(found, ["id", "source", "kind", "raised_at", "file_name", "detail"])


@app.command()
def dismiss(alarm_id: int, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """End an alarm that will not end by itself."""
    Client(url, key).call("DELETE", f"/v1/source-alarms/{alarm_id}")
