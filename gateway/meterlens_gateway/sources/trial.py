"""Tests a source: what a look would find, and a dry run of the latest file. Nothing is taken."""

from meterlens_gateway.imports.repository import IMPORT
from meterlens_gateway.imports.service import submit_listed
from meterlens_gateway.sources import repository
from meterlens_gateway.sources.download import download, import_params
from meterlens_gateway.sources.fetching import is_new
from meterlens_gateway.sources.listing import Listing, name_digest, shown_name
from meterlens_gateway.sources.places.base import Entry, MustWait
from meterlens_gateway.sources.places.opening import Reader
from meterlens_gateway.sources.repository import StoredSource
from meterlens_gateway.sources.sealing import unseal
from meterlens_shared.errors import TooLarge
from meterlens_shared.jobs.queue import new_job_row
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.schemas.data.sources import FoundFile, SourceTrial

MAX_FILES_SHOWN = 50
MAX_SAMPLES = 3  # fetched in turn, until one proves complete


def try_source(job: RunningJob, source: StoredSource) -> SourceTrial:
    with job.platform.records.read() as connection:
        latest = repository.latest_versions(connection, source.name)
    settings = job.platform.settings
    with Reader(source.definition, unseal(source.credentials, settings), settings) as reader:
        listing = Listing(source.definition, reader.list)
        verdicts = {}
        for entry in reversed(listing.files[-MAX_FILES_SHOWN:]):
            if is_new(entry, latest.get(name_digest(entry.name))):
                verdicts[entry] = listing.why_incomplete(entry, None) or "It would be fetched."
            else:
                verdicts[entry] = "It has been dealt with."
        dry_run_id = None
        for sample in [entry for entry in verdicts if not listing.why_incomplete(entry, None)][:MAX_SAMPLES]:
            try:
                dry_run_id = _start_dry_run(job, source, reader, sample)
                break
            except (TooLarge, MustWait) as error:
                verdicts[sample] = str(error)
    shown = [*verdicts.items(), *listing.left_out.items()][:MAX_FILES_SHOWN]
    files = [
        FoundFile(name=shown_name(entry.name), size_bytes=entry.size_bytes, modified_at=entry.modified_at, verdict=text)
        for entry, text in shown
    ]
    matching = len(listing.files)
    return SourceTrial(found=matching + len(listing.left_out), matching=matching, files=files, dry_run_id=dry_run_id)


def _start_dry_run(job: RunningJob, source: StoredSource, reader: Reader, entry: Entry) -> str:
    params = import_params(job.platform, source.definition, entry.modified_at) | {"dry_run": True}
    with download(job, reader, entry, source.definition) as file:
        row = new_job_row("gateway", IMPORT, params, key_id=job.row["key_id"], file_id=file.store(job.platform))
        name = shown_name(entry.name)
        return submit_listed(job.platform, row, file_name=name, sha256=file.sha256, size_bytes=file.size_bytes).id
