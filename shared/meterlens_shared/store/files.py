"""Large files, in chunks in the series database, so that no two hosts need to share a disk."""

import secrets
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import zstandard
from sqlalchemy import delete, insert, select

from meterlens_shared.clock import now
from meterlens_shared.settings import MIB
from meterlens_shared.store.database import Database, batches, upsert
from meterlens_shared.store.tables.series import file_chunks

CHUNK_BYTES = 4 * MIB


def new_file_id() -> str:
    return f"file_{secrets.token_hex(12)}"


def _row(file_id: str, number: int, data: Sequence[int]) -> dict[str, object]:
    # The quickest level costs less than storing and deleting the bytes that it saves.
    return {"file_id": file_id, "number": number, "created_at": now(), "data": zstandard.compress(bytes(data), 1)}


def write_chunk(series: Database, file_id: str, number: int, data: bytes) -> None:
    row = _row(file_id, number, data)
    with series.write() as connection:
        upsert(connection, file_chunks, [row])


def replace_file(series: Database, file_id: str, data: bytes) -> None:
    """Writes a file of modest size, such as a checkpoint, whole or not at all."""
    rows = [_row(file_id, number, chunk) for number, chunk in enumerate(batches(data, CHUNK_BYTES))]
    with series.write() as connection:
        connection.execute(delete(file_chunks).where(file_chunks.c.file_id == file_id))
        connection.execute(insert(file_chunks), rows)


def read_chunks(series: Database, file_id: str) -> Iterator[bytes]:
    """Yields nothing for a file that does not exist."""
    for number in count():
        with series.read() as connection:
            chunk = connection.scalar(select(file_chunks.c.data).filter_by(file_id=file_id, number=number))
        if chunk is None:
            return
        yield zstandard.decompress(chunk)


@contextmanager
def local_copy(series: Database, file_id: str) -> Iterator[Path]:
    """The file, in a private folder that is removed afterwards. A retry removes what a killed attempt left."""
    for stale in Path(tempfile.gettempdir()).glob(f"meterlens-{file_id}-*"):
        shutil.rmtree(stale, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"meterlens-{file_id}-") as folder:
        path = Path(folder, "upload")
        with path.open("wb") as file:
            file.writelines(read_chunks(series, file_id))
        yield path


def delete_file(series: Database, file_id: str) -> None:
    with series.read() as connection:
        numbers = connection.scalars(select(file_chunks.c.number).filter_by(file_id=file_id)).all()
    for number in numbers:
        with series.write() as connection:
            connection.execute(delete(file_chunks).filter_by(file_id=file_id, number=number))
