"""`make bench`: every route, command, Python call and console page, on small and on large synthetic inputs."""

import json
import tempfile
from pathlib import Path

from benchmarks.interfaces.commands import time_commands
from benchmarks.interfaces.footprint import report_footprint
from benchmarks.interfaces.inputs import LARGE, SMALL, grow
from benchmarks.interfaces.pages import time_pages
from benchmarks.interfaces.python_calls import time_python
from benchmarks.interfaces.routes import Routes
from benchmarks.interfaces.view import time_view
from benchmarks.tables import print_header, print_row
from tests.services.ebike.alerts.receiver import LOOPBACK, Receiver
from tests.support.product import Demo


def report(title: str, columns: dict[str, dict[str, float | None]]) -> None:
    """Print a table in milliseconds, slowest first."""
    names = sorted(next(iter(columns.values())), key=lambda name: -max(c[name] or 0 for c in columns.values()))
    print_header(title, *columns)
    for name in names:
        cells = (f"{1000 * c[name]:,.1f}" if c[name] else "" for c in columns.values())
        print_row(f"`{name}`", *cells)


def main() -> None:
    report_footprint()
    routes = {}
    views = {}
    commands = {}
    pages = {}
    calls = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        Receiver() as receiver,
        Demo(Path(folder), webhook_allowed_networks=json.dumps(LOOPBACK), source_folders=json.dumps([folder])) as demo,
    ):
        for label, size in {"Small": SMALL, "Large": LARGE}.items():
            if size is LARGE:
                grow(demo)
            timings = Routes(demo, size, receiver.url).time_all()
            for position, turn in enumerate(("first", "repeated")):
                routes[f"{label}, {turn}"] = {name: times[position] for name, times in timings.items()}
            views[label] = time_view(demo, size.customer)
            commands[label] = time_commands(demo, size)
            calls[label] = time_python(demo, size)
            pages[label] = time_pages(demo, size)
    tables = {"Route": routes, "View": views, "Command": commands, "Python": calls, "Page": pages}
    for title, columns in tables.items():
        report(f"{title}, ms", columns)


if __name__ == "__main__":
    main()
