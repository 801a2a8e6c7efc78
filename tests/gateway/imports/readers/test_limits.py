import contextlib
import gzip
import io
import random

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from meterlens_gateway.imports.readers import containers
from meterlens_gateway.imports.readers.formats import delimited
from meterlens_gateway.imports.readers.records.file import RecordFile
from meterlens_gateway.imports.readers.samples import SampleFile
from meterlens_gateway.imports.readers.series import collector, spool
from meterlens_shared.errors import InvalidInput, TooLarge
from meterlens_shared.schemas.data.imports import ReadOptions
from tests.gateway.imports.files import examples, read, saved, spelt, workbook, zipped
from tests.gateway.imports.readers.test_documents import day, feed, meter_reading, nem12, stream, usage_point

PLAIN = "meter_id,timestamp,kwh\nm,2025-01-15T10:00Z,0.5\nm,2025-01-15T10:30Z,1.25\n"


def far_corner():
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD20000", 1)
    return buffer.getvalue()


def repeated_text():
    frame = pl.select(id=pl.repeat("x" * 1000, 5000))
    frame.write_parquet(buffer := io.BytesIO(), statistics=False)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: zipped({"a.csv": "0" * 2**22}), "unpacks to over"),
        (lambda: gzip.compress(b"0" * 2**22), "unpacks to over"),
        (lambda: zipped({"a.zip": zipped({"b.zip": zipped({"c.csv": PLAIN})})}), "nested"),
        (lambda: zipped({str(number): "" for number in range(10_001)}), "10,000 files"),
        (far_corner, "cells"),
        (lambda: workbook({"A": [["x" * 30_000, *"abcdefghi"]] + [list("abcdefghij")] * 4000}), "long texts"),
        (repeated_text, "too long"),
        (lambda: "<a>" * 1000, "nested"),
        (lambda: '<a b="' + "x" * 2**22, "1 MiB"),
        (lambda: "[" * 100 + "]" * 100, "nested"),
        (lambda: "a," * 3000, "columns"),
        (lambda: PLAIN + '"' + "x\n" * 2**20, "1 MiB"),
    ],
)
def test_past_a_limit(make, cause, monkeypatch):
    monkeypatch.setattr(containers, "ALWAYS_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr("meterlens_gateway.imports.readers.formats.parquet.MAX_TEXT_BYTES", 2**20)
    with pytest.raises(TooLarge, match=cause):
        read(make())


def test_xml_entities_are_never_expanded():
    with pytest.raises(InvalidInput, match="entities"):
        read('<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><a>&c;</a>')


def test_a_file_larger_than_the_buffers_reads_the_same(monkeypatch):
    rows = [f'"m{meter}",{1736935200 + 1800 * slot},{(meter + slot) % 7}.5' for meter in range(9) for slot in range(60)]
    random.Random(0).shuffle(rows)
    content = "\n".join(["meter_id,time,kwh", *rows, '"m3",1736935200,9.5', "m4,never,1"])
    receipt, series = read(content)
    monkeypatch.setattr(delimited, "BLOCK_CELLS", 4000)
    monkeypatch.setattr(spool, "BUFFER_ROWS", 100)
    monkeypatch.setattr(spool, "GROUP_ROWS", 150)
    piecewise, pieces = read(content)
    assert piecewise == receipt
    assert {key: spelt(each) for key, each in pieces.items()} == {key: spelt(each) for key, each in series.items()}
    assert (series["m3", "import"].kwh[0], receipt.rejected.items[0].line, receipt.intervals) == (9.5, 543, 540)
    monkeypatch.setattr(collector, "MAX_VALUES_PER_METER", 30)
    with pytest.raises(TooLarge, match="one meter"):
        read(content)


def parquet():
    pl.read_csv(PLAIN.encode()).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


SOUND = [
    *(text.encode() for text in examples("layouts.txt").values()),
    *[feed(usage_point(1), meter_reading(1, 1, [500, 600])).encode()] * 3,
    *[nem12(stream("E1"), day(20250115, 1), "400,1,48,A,,").encode()] * 3,
    *[b"customer_id,offer_id,rating,timestamp,age\nc,o,1.5,2025-01-15T10:00Z,yes\nd,o,2,,3\n"] * 5,
    zipped({"a.csv": PLAIN}),
    workbook({"A": [line.split(",") for line in PLAIN.split()]}),
    parquet(),
]
SCRAPS = [b"", b",", b";", b"\n", b'"', b"0", b"-", b":", b" ", b"9999999999", b"\0", b"\xff", b"1e999", b"{", b"24:00"]


@settings(max_examples=150)
@given(
    content=st.sampled_from(SOUND),
    edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(SCRAPS)), min_size=1, max_size=3),
    values=st.sampled_from([None, "register"]),
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(content, edits, values):
    for share, length, scrap in edits:
        at = int(share * len(content))
        content = content[:at] + scrap + content[at + length :]
    options = {"meter_id": "m", "timezone": "Europe/London", "values": values}
    with contextlib.suppress(InvalidInput, TooLarge):
        read(content, **options)
    with saved(content) as (path, scratch), contextlib.suppress(InvalidInput, TooLarge):
        if b"customer" in content:
            list(RecordFile(path, scratch, "customers" if values else "ratings", ReadOptions(**options)))
        else:
            list(SampleFile(path, scratch, "power", ReadOptions(**options, unit="W")))


def test_a_run_of_blank_lines_near_the_top_does_not_stall_the_reader():
    receipt, _ = read("meter_id,time,kwh // m,2026-01-01T00:00Z,1" + 500 * "\n" + "m,2026-01-01T01:00Z,2")
    assert receipt.intervals == 2
