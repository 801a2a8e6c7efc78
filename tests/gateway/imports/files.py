"""Makes small files, and reads them."""

import io
import tempfile
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import xlsxwriter

from meterlens_gateway.imports.readers.readings import ReadingsFile
from meterlens_gateway.imports.readers.refusals import OptionNeeded
from meterlens_gateway.imports.readers.series.stored_readings import StoredReadings
from meterlens_shared.schemas.data.imports import ReadOptions

DAY = datetime.fromisoformat("2025-01-15")
GIVEN = {"meter_id": "m", "timezone": "UTC"}


@contextmanager
def saved(content):
    """A path to the content, and a scratch folder. In text, a line may also end with ` // `."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(content.replace(" // ", "\n").encode() if isinstance(content, str) else content)
        yield path, Path(folder)


def read(content, **options):
    """The receipt, and each meter's and channel's intervals. Every receipt must reconcile."""
    with saved(content) as (path, scratch):
        file = ReadingsFile(path, scratch, ReadOptions(**options), StoredReadings())
        series = {(meter_id, channel): intervals for meter_id, channel, intervals in file}
    receipt = file.receipt
    assert (
        receipt.values == receipt.empty_values + receipt.rejected.count + receipt.duplicates.count + receipt.values_used
    )
    assert receipt.intervals == sum(map(len, series.values()))
    assert all((each.end > each.start).all() and (each.start[1:] >= each.end[:-1]).all() for each in series.values())
    return receipt, series


def spelt(intervals):
    """Each interval as `UTC start+minutes=kWh`, with the date only where it changes."""
    words, day = [], None
    for start, end, kwh in zip(intervals.start, intervals.end, intervals.kwh, strict=True):
        time = datetime.fromtimestamp(start, UTC)
        words += [] if time.date() == day else [str(day := time.date())]
        words.append(f"{time:%H:%M}+{(end - start) / 60:g}={kwh:g}")
    return " ".join(words)


def imported(content, **options):
    (intervals,) = read(content, **options)[1].values()
    return spelt(intervals)


def examples(name):
    """The small files in one of the text files under `readers`, each under a line `=== its name`."""
    sections = (Path(__file__).parent / "readers" / name).read_text(encoding="utf-8").split("=== ")[1:]
    return dict(section.split("\n", 1) for section in sections)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(" // ", "\n") if isinstance(content, str) else content)
    return buffer.getvalue()


def workbook(sheets, top=0):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, top):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def answered(content, answers, **options):
    """Read a file, giving each answer only once it is asked for. Return the receipt and the options asked."""
    asked = []
    while True:
        try:
            return read(content, **options)[0], asked
        except OptionNeeded as question:
            if (option := question.facts["option"]) not in answers or option in asked:
                raise
            asked.append(option)
            options[option] = answers[option]


def solar_home(header, row, days=2, step_minutes=60, late_minutes=0):
    """A file of a home that exports from 10:00 to 16:00, and its import and export in kWh.

    `row` makes the text of an interval from its time, its import and its export.
    """
    rng = np.random.default_rng(0)
    times = [DAY + timedelta(minutes=minutes) for minutes in range(0, days * 1440, step_minutes)]
    sunny = np.array([10 <= time.hour < 16 for time in times])
    imported, exported = (rng.integers(2, 30, len(times)) / 8 * mask for mask in (~sunny, sunny))
    late = timedelta(minutes=late_minutes)
    rows = [row(time + late, *pair) for time, *pair in zip(times, imported.tolist(), exported.tolist(), strict=True)]
    return "\n".join([header, *rows]), imported.sum(), exported.sum()
