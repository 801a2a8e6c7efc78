from typing import get_args

from meterlens_gateway.imports.service import SUBJECTS
from meterlens_gateway.imports.writers import series
from meterlens_shared.jobs.runner import Stopped
from meterlens_shared.schemas.data.imports import RecordKind, SeriesKind

FILE = " // ".join(["meter_id,time,kwh", *(f"{m},2025-01-15T1{hour}:00Z,1" for m in "abc" for hour in range(3))])


def test_dry_runs_can_be_left_out_and_names_searched(each_gateway):
    each_gateway.send("readings", FILE, file_name="Checked.csv", dry_run=True)
    each_gateway.send("readings", FILE, file_name="100%.csv")

    def names(query):
        return [item["file_name"] for item in each_gateway.get(f"imports?{query}")["items"]]

    assert names("dry_run=false") == names("search=%25") == ["100%.csv"]
    assert names("dry_run=true") == names("search=check") == ["Checked.csv"]


def test_a_cancelled_import_says_what_it_stored(each_gateway, monkeypatch):
    def cancel(job, share):
        job.platform.jobs.cancel(job.id)
        raise Stopped

    monkeypatch.setattr(series, "BATCH_SERIES", 2)
    monkeypatch.setattr(series, "report_storing", cancel)
    job = each_gateway.job("readings", FILE, timezone="UTC")
    found = each_gateway.get(f"imports/{job.id}")
    assert (found["status"], found["stored"]) == ("cancelled", {"series": 2, "records": 2})
    assert len(each_gateway.get("meters")["items"]) == 2
    assert [item["id"] for item in each_gateway.get(f"imports/{job.id}/subjects")["items"]] == ["a", "b"]
    each_gateway.undo(job)
    assert each_gateway.get(f"imports/{job.id}")["stored"] is None


def test_an_import_lists_whose_data_it_wrote(each_gateway):
    def subjects(job, query=""):
        page = each_gateway.get(f"imports/{job.id}/subjects?{query}")
        return [f"{item['type']} {item['id']}" for item in page["items"]], page["next_cursor"]

    readings = each_gateway.job("readings", FILE, timezone="UTC")
    first, cursor = subjects(readings, "limit=2")
    assert (first, subjects(readings, f"cursor={cursor}")) == (["meter a", "meter b"], (["meter c"], None))
    for kind, text, expected in [
        ("meters", "meter_id,timezone,customer_id // a,UTC,ann // b,UTC, // d,UTC,", ["meter a", "meter d"]),
        ("customers", "customer_id,name // ann,Ann // bo,Bo", ["customer ann", "customer bo"]),
        ("labels", "customer_id,has_ev // bo,yes", ["customer bo"]),
        ("opt_outs", "customer_id // bo", ["customer bo"]),
        ("offers", "offer_id,name,category // audit,Audit,tariff", ["offer audit"]),
        ("ratings", "customer_id,offer_id,rating // ann,audit,4", ["customer ann"]),
        ("weather", "site_id,time,temp_c // york,2025-01-15T10:00Z,3", ["site york"]),
    ]:
        assert subjects(each_gateway.job(kind, text)) == (expected, None)
    assert SUBJECTS.keys() > {*get_args(SeriesKind), *get_args(RecordKind)}

    each_gateway.undo(readings)
    assert each_gateway.client.get(f"/v1/imports/{readings.id}/subjects").status_code == 409
