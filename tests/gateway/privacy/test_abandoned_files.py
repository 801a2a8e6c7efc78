from datetime import timedelta

from meterlens_gateway.privacy import tasks
from meterlens_shared.store.series.files import read_chunks, replace_file


def test_only_idle_files_without_a_job_go(each_platform, monkeypatch):
    waiting, cancelled = (each_platform.jobs.submit("nilm", "test", {}, key_id=None, file_id=name) for name in "ab")
    each_platform.jobs.cancel(cancelled.id)
    names = ["a", f"checkpoint_{waiting.id}", "b", "cut-off"]
    for name in names:
        replace_file(each_platform.series, name, b"data")

    def left():
        tasks.delete_abandoned_files(each_platform)
        return [name for name in names if list(read_chunks(each_platform.series, name))]

    assert left() == names
    monkeypatch.setattr(tasks, "MAX_UPLOAD_PAUSE", timedelta(0))
    assert left() == names[:2]
