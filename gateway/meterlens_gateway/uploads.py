"""Files that callers send: into the store, on to a job, and out again on the worker."""

import secrets
import shutil
import tempfile
from collections.abc import AsyncIterable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from anyio import to_thread

from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.store.database import Database
from meterlens_shared.store.series.files import CHUNK_BYTES, delete_file, read_chunks, write_chunk
from meterlens_shared.web.routing import BINARY
from meterlens_shared.write_tracking import may_have_acted

# The `openapi_extra` of a route whose body is a file.
FILE_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": BINARY}}}


async def submit_upload(series: Database, body: AsyncIterable[bytes], submit: Callable[[str], Job]) -> Job:
    """Store `body` as a file, and call `submit` with its id. The job finds the file under its `upload_id`."""
    file_id = f"file_{secrets.token_hex(12)}"
    try:
        await _store_body(series, body, file_id)
        return await to_thread.run_sync(submit, file_id)
    except Exception:
        # A job that may exist needs its file. If none does, the file is deleted later, as an abandoned one.
        if not may_have_acted():
            await to_thread.run_sync(delete_file, series, file_id)
        raise


async def _store_body(series: Database, body: AsyncIterable[bytes], file_id: str) -> None:
    pending = bytearray()
    chunks = 0
    async for piece in body:
        pending += piece
        if len(pending) >= CHUNK_BYTES:
            await to_thread.run_sync(write_chunk, series, file_id, chunks, bytes(pending))
            pending.clear()
            chunks += 1
    if pending:
        await to_thread.run_sync(write_chunk, series, file_id, chunks, bytes(pending))
    elif not chunks:
        raise InvalidInput("The body is empty. Send the file itself as the body, as `curl --data-binary @FILE` does.")


@contextmanager
def local_copy(series: Database, file_id: str) -> Iterator[Path]:
    """Copy a stored file to a private folder, which is removed afterwards or by the attempt after a killed one."""
    for stale in Path(tempfile.gettempdir()).glob(f"meterlens-{file_id}-*"):
        shutil.rmtree(stale, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"meterlens-{file_id}-") as folder:
        path = Path(folder, "upload")
        with path.open("wb") as file:
            file.writelines(read_chunks(series, file_id))
        yield path
