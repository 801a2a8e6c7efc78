"""Brings one file from a place into the store, and makes the job that imports it."""

import hashlib
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import IO, Any

from meterlens_gateway.imports.service import with_profile
from meterlens_gateway.sources.listing import EMPTY
from meterlens_gateway.sources.places.base import Entry, MustWait, SourceFailed
from meterlens_gateway.sources.places.opening import Reader
from meterlens_shared.clock import now
from meterlens_shared.errors import TooLarge
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.data.sources import SourceDefinition
from meterlens_shared.store.series.files import CHUNK_BYTES, write_chunk

MAX_DOWNLOAD_S = 3600
CUT_OFF = "Its last line has no line break, so it may be cut off. If that is usual, turn off `final_line_break`."


@dataclass(frozen=True)
class Download:
    file: IO[bytes]
    sha256: str
    size_bytes: int

    def store(self, platform: Platform) -> str:
        """Store it as an upload, and return its id. If no job comes to own it, it is deleted as an abandoned one."""
        file_id = f"file_{secrets.token_hex(12)}"
        self.file.seek(0)
        for number, chunk in enumerate(iter(lambda: self.file.read(CHUNK_BYTES), b"")):
            write_chunk(platform.series, file_id, number, chunk)
        return file_id


@contextmanager
def download(job: RunningJob, reader: Reader, entry: Entry, definition: SourceDefinition) -> Iterator[Download]:
    """Copy a whole file to one that has no name, and so cannot outlive a killed worker.

    It raises `TooLarge`, or `MustWait` if the file should be tried again.
    """
    max_bytes = min(definition.max_bytes, job.platform.settings.max_upload_bytes)
    too_large = TooLarge(f"It is larger than {max_bytes:,} bytes. Raise `max_bytes` or METERLENS_MAX_UPLOAD_BYTES.")
    if (entry.size_bytes or 0) > max_bytes:
        raise too_large
    digest = hashlib.sha256()
    deadline = time.monotonic() + MAX_DOWNLOAD_S
    with tempfile.TemporaryFile() as file:

        def write(piece: bytes) -> None:
            if file.tell() + len(piece) > max_bytes:
                raise too_large
            if time.monotonic() > deadline:
                raise SourceFailed(f"A file took over {MAX_DOWNLOAD_S // 60} minutes to fetch.")
            job.progress(file.tell() / (entry.size_bytes or max_bytes), "Fetching a file")
            digest.update(piece)
            try:
                file.write(piece)
            except OSError as error:
                raise SourceFailed(f"The worker cannot keep a copy of the file: {error.strerror}.") from error

        if not reader.copy(entry, write) or entry.size_bytes not in (None, file.tell()):
            raise MustWait("It changed while it was being read.")
        if not file.tell():
            raise MustWait(EMPTY)
        size_bytes = file.tell()
        if needs_final_line_break(reader, entry, definition) and not _ends_with_line_break(file):
            raise MustWait(CUT_OFF)
        yield Download(file, digest.hexdigest(), size_bytes)


def needs_final_line_break(reader: Reader, entry: Entry, definition: SourceDefinition) -> bool:
    """Tell whether only its last line can show that a file's sender stopped halfway. Other formats fail to unpack."""
    is_text = entry.name.lower().endswith((".csv", ".tsv", ".txt"))
    return is_text and definition.final_line_break and reader.place.shows_partial_files and not definition.marker


def _ends_with_line_break(file: IO[bytes]) -> bool:
    file.seek(max(file.tell() - 4, 0))
    return file.read().rstrip(b"\0\x1a").endswith((b"\n", b"\r"))  # UTF-16's second byte, and DOS's end of file


def import_params(platform: Platform, definition: SourceDefinition, made_at: datetime | None) -> dict[str, Any]:
    """Make the parameters of an import of a source's file, with its profile as that is now."""
    params = {**definition.options, "kind": definition.kind}
    if definition.profile:
        params = with_profile(platform, definition.profile, params)
    if definition.kind == "weather":
        # What had yet to happen when the file was made can only be a forecast.
        issued_at = min(made_at or now(), now())
        params = {"past_observed": True, **params, "issued_at": issued_at.isoformat(timespec="seconds")}
    return params
