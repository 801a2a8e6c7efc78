"""Large files, in chunks in the series database, so that no two hosts need to share a disk."""

from collections.abc import Iterator, Sequence
from itertools import count

import zstandard
from sqlalchemy import delete, insert, select

from meterlens_shared.clock import now
from meterlens_shared.settings import MIB
from meterlens_shared.store.database import Database, batches, upsert
from meterlens_shared.store.tables.series import file_chunks

CHUNK_BYTES = 4 * MIB


def _chunk_row(file_id: str, number: int, data: Sequence[int]) -> dict[str, object]:
    # The quickest level costs less than storing and deleting the bytes that it saves.
    return {"file_id": file_id, "number": number, "created_at": now(), "data": zstandard.compress(bytes(data), 1)}


def write_chunk(series: Database, file_id: str, number: int, data: bytes) -> None:
    row = _chunk_row(file_id, number, data)
    with series.write() as connection:
        upsert(connection, file_chunks, [row])


def replace_file(series: Database, file_id: str, data: bytes) -> None:
    """Write a file of modest size, such as a checkpoint, whole or not at all."""
    rows = [_chunk_row(file_id, number, chunk) for number, chunk in enumerate(batches(data, CHUNK_BYTES))]
    with series.write() as connection:
        connection.execute(delete(file_chunks).where(file_chunks.c.file_id == file_id))
        connection.execute(insert(file_chunks), rows)


def read_chunks(series: Database, file_id: str) -> Iterator[bytes]:
    """Yield a file's chunks in order, or nothing if it does not exist."""
    for number in count():
        with series.read() as connection:
            chunk = connection.scalar(select(file_chunks.c.data).filter_by(file_id=file_id, number=number))
        if chunk is None:
            return
        yield zstandard.decompress(chunk)


def delete_file(series: Database, file_id: str) -> None:
    """Delete a file a chunk at a time, so that a large one does not hold the write lock for long."""
    with series.read() as connection:
        numbers = connection.scalars(select(file_chunks.c.number).filter_by(file_id=file_id)).all()
    for number in numbers:
        with series.write() as connection:
            connection.execute(delete(file_chunks).filter_by(file_id=file_id, number=number))
