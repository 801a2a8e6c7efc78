"""Every kind of row is used, left out and counted, or asked about."""

import pytest

from meterlens_gateway.imports.readers.refusals import OptionNeeded
from meterlens_shared.series.arrays import Quality
from tests.gateway.imports.files import GIVEN, answered, read, solar_home, workbook, zipped

IMPORTS, IMPORT_KWH, EXPORT_KWH = solar_home("time,kWh", lambda t, i, e: f"{t},{i}")
EXPORTS = solar_home("time,kWh", lambda t, i, e: f"{t},{e}")[0]
GAS = solar_home("time,kWh", lambda t, i, e: f"{t.replace(month=2)},{3 * i}")[0]
ALL_THREE = ["channel_column", "import_values", "export_values"]


@pytest.mark.parametrize(
    ("column", "imports", "exports", "questions"),
    [
        ("Type", "Consumption", "Feed in", []),
        ("OBIS", "1-1:1.8.0", "1-1:2.8.0", []),
        ("Laji", "Osto", "Myynti", ALL_THREE),
        ("Channel", "1", "2", ALL_THREE),
    ],
)
def test_a_direction_in_a_column(column, imports, exports, questions):
    content = solar_home(f"time,{column},kWh", lambda t, i, e: f"{t},{imports},{i}\n{t},{exports},{e}")[0]
    answers = {"channel_column": column, "import_values": [imports], "export_values": [exports]}
    receipt, asked = answered(content, answers, **GIVEN)
    assert (receipt.import_kwh, receipt.export_kwh, asked) == (IMPORT_KWH, EXPORT_KWH, questions)
    assert [(kind.name, kind.role, kind.rows) for kind in receipt.row_kinds.items] == [
        (imports, "import", 48),
        (exports, "export", 48),
    ]


def test_rows_of_one_direction_are_summed_and_the_others_counted():
    content = solar_home("time,Circuit,kWh", lambda t, i, e: f"{t},GC,{i}\n{t},CL,0.5\n{t},GG,{e}")[0]
    answers = {"channel_column": "Circuit", "import_values": ["GC", "CL"], "export_values": ["none"]}
    receipt = answered(content, answers, **GIVEN)[0]
    assert (receipt.import_kwh, receipt.export_kwh, receipt.skipped.count) == (IMPORT_KWH + 24, 0, 48)


def test_a_controlled_load_is_added():
    content = solar_home("time,Type,kWh", lambda t, i, e: f"{t},General usage,{i}\n{t},Controlled load,0.5")[0]
    assert read(content, **GIVEN)[0].import_kwh == IMPORT_KWH + 24


def test_rows_that_nothing_tells_apart_are_asked_about():
    content = solar_home("time,Type,kWh", lambda t, i, e: f"{t},Consumption,{i}\n{t},Consumption,0.5")[0]
    receipt, asked = answered(content, {"duplicates": "sum"}, **GIVEN)
    assert (receipt.import_kwh, asked) == (IMPORT_KWH + 24, ["duplicates"])


def test_unknown_kinds_that_never_share_a_time_are_pointed_out():
    content = solar_home("time,Laji,kWh", lambda t, i, e: f"{t},{'Myynti' if e else 'Osto'},{i + e}")[0]
    assert "Rows of 'Osto', 'Myynti' were read alike" in read(content, **GIVEN)[0].warnings[0]


def sheet(content):
    return [line.split(",") for line in content.split("\n")]


WITH_GAS = {
    "rows": solar_home("time,Fuel,kWh", lambda t, i, e: f"{t},Electricity,{i}\n{t.replace(month=2)},Gas,1")[0],
    "units": solar_home("time,Usage,Unit", lambda t, i, e: f"{t},{i},kWh\n{t},1,therms")[0],
    "second block": f"Electricity\n{IMPORTS}\n\nGas\n{GAS}",
    "first block": f"Gas\n{GAS}\n\nElectricity\n{IMPORTS}",
    "sheet": workbook({"Power": sheet(IMPORTS), "Gas": sheet(GAS)}),
    "file": zipped({"power.csv": IMPORTS, "gas_2025.csv": GAS}),
}


@pytest.mark.parametrize("content", WITH_GAS.values(), ids=WITH_GAS)
def test_gas_is_left_out_and_counted(content):
    receipt = read(content, **GIVEN)[0]
    assert receipt.import_kwh == IMPORT_KWH
    assert sum("not active electricity" in each.reason for each in receipt.skipped.items) == 48


def test_what_a_home_heats_with_is_no_label():
    content = solar_home("time,Heating type,kWh", lambda t, i, e: f"{t},Gas,{i}")[0]
    assert read(content, **GIVEN)[0].import_kwh == IMPORT_KWH


BLOCKS = {
    "headers": f"{IMPORTS.replace('kWh', 'Delivered kWh')}\n\n{EXPORTS.replace('kWh', 'Received kWh')}",
    "titles": f"Energy delivered\n{IMPORTS}\n\nEnergy received\n{EXPORTS}",
    "details": f"Meter,7\nDirection,Delivered\n{IMPORTS}\n\nMeter,7\nDirection,Received\n{EXPORTS}",
    "long titles": f"Energy delivered to you in May 2025\n{IMPORTS}\nEnergy received from you in May 2025\n{EXPORTS}",
    "export first": f"Einspeisung\n{EXPORTS}\n\nBezug\n{IMPORTS}",
    "sheets": workbook({"Verbrauch": sheet(IMPORTS), "Einspeisung": sheet(EXPORTS)}),
}


@pytest.mark.parametrize("content", BLOCKS.values(), ids=BLOCKS)
def test_a_block_for_each_direction(content):
    receipt = read(content, **GIVEN)[0]
    assert (receipt.import_kwh, receipt.export_kwh) == (IMPORT_KWH, EXPORT_KWH)


@pytest.mark.parametrize(("unit", "more_kwh"), [("Wh", 3 * IMPORT_KWH / 1000), ("kVArh", 0)])
def test_a_block_has_its_own_unit(unit, more_kwh):
    content = f"Unit,kWh\n{IMPORTS}\nUnit,{unit}\n{GAS}".replace("time,kWh", "time,value")
    assert read(content, **GIVEN)[0].import_kwh == pytest.approx(IMPORT_KWH + more_kwh)


@pytest.mark.parametrize(("title", "is_export"), [("Feed-in", True), ("Data export", False)])
def test_a_title_holds_over_repeated_headers(title, is_export):
    paged = EXPORTS.replace("\n2025-01-16 00:", "\ntime,kWh\n2025-01-16 00:")
    receipt = read(f"{title}\n{paged}", **GIVEN)[0]
    assert (receipt.import_kwh, receipt.export_kwh) == ((0, EXPORT_KWH) if is_export else (EXPORT_KWH, 0))


@pytest.mark.parametrize("time", ["Total", "2025-01-15 00:00:00", "2025-01-16 23:00:00", "2025-01-17 00:00:00"])
def test_a_closing_total_is_no_reading(time):
    assert read(f"{IMPORTS}\n{time},{IMPORT_KWH}", **GIVEN)[0].import_kwh == IMPORT_KWH


def test_an_id_that_is_given_once_holds_for_the_rows_below():
    rows = IMPORTS.split("\n")[1:]
    ids = ["a", *[""] * 23, "b", *[""] * 23]
    receipt, series = read("\n".join(["meter,time,kWh", *map(",".join, zip(ids, rows, strict=True))]), timezone="UTC")
    assert (receipt.import_kwh, [len(each) for each in series.values()]) == (IMPORT_KWH, [24, 24])


@pytest.mark.parametrize(
    ("column", "usual", "flag", "quality"),
    [
        ("Qualität", "gemessen", "geschätzt", Quality.ESTIMATED),
        ("Ersatzwert", "", "ja", Quality.SUBSTITUTED),
        ("Bemerkung", "", "Wert geschätzt", Quality.ESTIMATED),
        ("REAL/ESTIMADO", "R", "E", Quality.ESTIMATED),
        ("Tipo", "Effettivo", "Stimato", Quality.ESTIMATED),
        ("Kvalitet", "Målt", "Beregnet", Quality.SUBSTITUTED),
        ("ESTIMATED_ACTUAL", "A", "E", Quality.ESTIMATED),
        ("数据状态", "正常", "异常", Quality.IMPLAUSIBLE),
        ("quality", "actual", "Z9", Quality.ESTIMATED),
    ],
)
def test_a_flag_far_down_the_file_is_read_in_any_language(column, usual, flag, quality):
    def row(time, kwh, _):
        return f"{time},{kwh},{flag if (time.day, time.hour) == (29, 23) else usual}"

    intervals = read(solar_home(f"time,kWh,{column}", row, days=15)[0], **GIVEN)[1]["m", "import"]
    assert intervals.quality.tolist() == [Quality.ACTUAL] * 359 + [quality]


def test_an_unknown_flag_is_not_actual_until_it_is_named():
    content = solar_home("time,kWh,Status", lambda t, i, e: f"{t},{i},W")[0]
    receipt = read(content, **GIVEN)[0]
    assert (receipt.estimated, "`actual_flags`" in receipt.warnings[0]) == (48, True)
    assert read(content, actual_flags=["W"], **GIVEN)[0].estimated == 0


def test_values_need_their_column():
    with pytest.raises(OptionNeeded, match="`channel_column`"):
        read(IMPORTS, import_values=["A"], **GIVEN)


def test_a_tariff_of_one_hour_a_day_has_intervals_of_an_hour():
    def row(time, kw, _):
        return f"{time},{'Peak' if time.hour == 18 else 'Off-peak'},{kw}"

    content, kwh, _ = solar_home("time,Tariff,kW", row, days=4)
    receipt = read(content, **GIVEN)[0]
    assert (receipt.import_kwh, receipt.intervals) == (kwh, 96)


def test_each_tariff_of_a_day_is_added():
    rows = [f"2025-01-{day},{tariff},1" for day in (15, 16) for tariff in ("On-Peak", "Off-Peak", "Super Off-Peak")]
    assert read("\n".join(["date,TOU,kWh", *rows]), **GIVEN)[0].import_kwh == 6
