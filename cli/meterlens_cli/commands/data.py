"""Putting data in, and asking for answers."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from meterlens.connection import without_none
from meterlens_cli.client import DEFAULT_URL, Client, Key, Url
from meterlens_cli.output import print_json, print_table, printable


class Stamp(StrEnum):
    START = "start"
    END = "end"


class Values(StrEnum):
    INTERVAL = "interval"
    REGISTER = "register"


def import_file(
    kind: Annotated[
        str, typer.Argument(help="readings, customers, meters, power, weather, labels, offers, ratings or opt_outs.")
    ],
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    timezone: Annotated[
        str | None, typer.Option(help="The zone of times without an offset, and of new meters.")
    ] = None,
    meter_id: Annotated[str | None, typer.Option(help="The meter, if the file names none.")] = None,
    unit: Annotated[str | None, typer.Option(help="kWh, Wh, kW, W...")] = None,
    stamp: Annotated[Stamp | None, typer.Option(help="Which end of its interval a time marks.")] = None,
    values: Annotated[Values | None, typer.Option(help="Energy per interval, or a register that counts up.")] = None,
    day_first: Annotated[bool | None, typer.Option(help="Whether 03/04/2025 is the 3rd of April.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: point or comma.")] = None,
    interval_minutes: Annotated[int | None, typer.Option(help="The length of each interval.")] = None,
    apply_multiplier: Annotated[bool | None, typer.Option(help="Multiply by the file's multiplier column.")] = None,
    issued_at: Annotated[str | None, typer.Option(help="When a weather forecast was issued, in RFC 3339.")] = None,
    past_observed: Annotated[bool | None, typer.Option(help="Whether the weather up to then is observed.")] = None,
    site_id: Annotated[str | None, typer.Option(help="The site, for weather that names none.")] = None,
    part: Annotated[str | None, typer.Option(help="The one sheet, or file in an archive, to read.")] = None,
    encoding: str | None = None,
    time_column: str | None = None,
    meter_column: Annotated[
        str | None, typer.Option(help="The column of ids, or `each` if every column is a meter.")
    ] = None,
    import_columns: Annotated[list[str] | None, typer.Option(help="Repeat it to sum several.")] = None,
    export_columns: Annotated[list[str] | None, typer.Option(help="Repeat it to sum several.")] = None,
    channel_column: Annotated[str | None, typer.Option(help="The column that gives each row's direction.")] = None,
    import_values: Annotated[list[str] | None, typer.Option(help="A value of it that means import.")] = None,
    export_values: Annotated[list[str] | None, typer.Option(help="A value of it that means export.")] = None,
    signed: Annotated[bool | None, typer.Option(help="Whether negative values are export.")] = None,
    duplicates: Annotated[str | None, typer.Option(help="For rows that repeat a time: last or sum.")] = None,
    actual_flags: Annotated[list[str] | None, typer.Option(help="A quality flag that means measured.")] = None,
    temperature_unit: Annotated[str | None, typer.Option(help="C, F, K or tenths_C.")] = None,
    field_columns: Annotated[list[str] | None, typer.Option(help="For records: customer_id=Account.")] = None,
    attribute_columns: Annotated[list[str] | None, typer.Option(help="Keep a column that looks personal.")] = None,
    opt_out_column: Annotated[str | None, typer.Option(help="The column in which a yes opts out, or none.")] = None,
    opt_in_column: Annotated[str | None, typer.Option(help="The column in which a no opts out, or none.")] = None,
    profile: Annotated[str | None, typer.Option(help="A saved profile, which gives the other options.")] = None,
    replace_finer: Annotated[
        bool, typer.Option("--replace-finer", help="Let coarser readings replace finer stored ones.")
    ] = False,
    create_missing: Annotated[bool, typer.Option(help="Create the customers and meters that rows name.")] = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show how the file would be read; store nothing.")] = False,
    url: Url = DEFAULT_URL,
    key: Key = None,
) -> None:
    """Import a file, and print its receipt."""
    options = {name: value for name, value in locals().items() if name not in ("file", "url", "key")}
    client = Client(url, key)
    job = client.upload("/v1/imports", file, without_none(**options, file_name=printable(file.name)[:255]))
    typer.echo(f"Import {job['id']}", err=True)  # the id to undo it by, or to save a profile from
    print_json(client.result(job, f"Importing {file.name}"))


def forecast(
    meter_id: str,
    step: Annotated[str, typer.Option(help="15min, 30min, hour, day or month.")] = "day",
    since: Annotated[str | None, typer.Option("--from", help="RFC 3339. By default, where the readings end.")] = None,
    to: Annotated[str | None, typer.Option(help="RFC 3339, excluded.")] = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
) -> None:
    """Print a meter's forecast, with its 80% interval."""
    path = f"/v1/load-forecast/meters/{quote(meter_id, safe='')}"
    reply = Client(url, key).call("GET", path, params=without_none(**{"from": since}, to=to, step=step))
    print_table(reply["items"], ["start", "expected_kwh", "kwh", "lower_kwh", "upper_kwh"])


def view(customer_id: str, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """Print what the five services know of a customer."""
    print_json(Client(url, key).call("GET", f"/v1/customers/{quote(customer_id, safe='')}/view"))
