"""Opens archives, and tells each file's format from its first bytes."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO, Literal

from meterlens_gateway.imports.readers.limits import MAX_COMPRESSION, MAX_PARTS, MAX_UNPACKED_BYTES
from meterlens_gateway.imports.readers.refusals import NoData
from meterlens_shared.errors import InvalidInput, TooLarge

Format = Literal["text", "xlsx", "parquet", "json", "xml", "nem12", "zip", "gzip"]

MIB = 2**20
ALWAYS_UNPACKED_BYTES = 64 * MIB
MAX_SMALL_FILE_BYTES = MIB // 4
MAX_BYTES_IN_MEMORY = 64 * MIB
ARCHIVE_ERRORS = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
_SIGNATURES: dict[bytes, Format] = {b"PK\x03\x04": "zip", b"PK\x05\x06": "zip", b"\x1f\x8b": "gzip", b"PAR1": "parquet"}
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"%PDF": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"Rar!": "a RAR archive",
    b"7z\xbc\xaf": "a 7z archive",
}
# Broken JSON counts too, so that it is refused as such. A table may begin with [Time] or with an id in braces.
_JSON_OPENING = rb"""(?x) (?://.*\n\s*)* (?:
    \{\s*(?:["'}]|\w+\s*:) | \[\s*["'\[{\]]
    | [\[{][^\]}\r\n]*(?:[\r\n]|$)  # a bracket that the first line leaves open
    | "\w+"\s*:\s*["\[{]  # the first brace is lost
)"""
_OPENINGS: dict[Format, bytes] = {
    "xml": rb"<",
    "json": _JSON_OPENING,
    "nem12": rb'(?i)(?:[^\r\n]*+[\r\n]++){0,9}?"?100"?[,;\t] ?"?NEM1\d|200,\w+,(?:[A-Z]\w)+,.*\s+300,',
}


@dataclass(frozen=True)
class Source:
    """A file on disk or, for a small text from an archive, in memory."""

    name: str | None  # inside its archive
    content: Path | bytes

    @property
    def path(self) -> Path:
        assert isinstance(self.content, Path)
        return self.content

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    def open(self) -> BinaryIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")


def format_of(source: Source) -> Format:
    """Detect a file's format from its first bytes."""
    with source.open() as file:
        head = file.read(4096)
    for signature, name in _UNREAD.items():
        if head.startswith(signature):
            raise NoData(f"The file is {name}. Save it as CSV or xlsx.")
    for signature, found in _SIGNATURES.items():
        if head.startswith(signature):
            return "xlsx" if found == "zip" and _is_workbook(source.path) else found
    # Without its byte-order mark and zero bytes, the ASCII in UTF-16 is plain ASCII.
    opening = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    return next((name for name, pattern in _OPENINGS.items() if re.match(pattern, opening)), "text")


def open_zip(path: Path) -> zipfile.ZipFile:
    """Open a zip archive, refusing one that is damaged or lists too many files."""
    # The count of entries is read from the archive's tail first, since listing them all takes memory.
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 66_000, 0))
        _, found, tail = file.read().rpartition(b"PK\x05\x06")
    if found and (int.from_bytes(tail[6:8], "little") > MAX_PARTS or int.from_bytes(tail[8:12], "little") > 8 * MIB):
        raise TooLarge(f"The archive holds over {MAX_PARTS:,} files. Send them in several archives.")
    try:
        return zipfile.ZipFile(path)
    except (*ARCHIVE_ERRORS, ValueError, OSError) as error:
        raise InvalidInput(f"The zip or xlsx file is damaged or cut short ({error}). Send it again.") from error


def _is_workbook(path: Path) -> bool:
    with open_zip(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


class _Unpacker:
    """Counts all that one upload unpacks to against one limit."""

    def __init__(self, packed_bytes: int, scratch: Path) -> None:
        self.limit = min(max(packed_bytes * MAX_COMPRESSION, ALWAYS_UNPACKED_BYTES), MAX_UNPACKED_BYTES)
        self.scratch = scratch
        self.bytes = 0
        self.files = 0

    def sources(self, source: Source, depth: int = 0) -> Iterator[Source]:
        """Yield the file itself or, for an archive, the files in it."""
        try:
            packing = format_of(source) if isinstance(source.content, Path) else "text"
        except NoData:
            packing = "text"
        if packing not in ("zip", "gzip"):
            yield source
            return
        if depth == 2:
            raise TooLarge("Archives are nested more than two deep. Unpack the outer one.")
        try:
            members = self._members(source.path) if packing == "zip" else [self._gunzipped(source)]
        except (*ARCHIVE_ERRORS, ValueError) as error:
            raise InvalidInput(f"The archive is damaged or has a password ({error}). Pack it again.") from error
        for member in members:
            yield from self.sources(member, depth + 1)

    def _members(self, path: Path) -> list[Source]:
        with open_zip(path) as archive:
            entries = [
                entry
                for entry in archive.infolist()
                if not entry.is_dir() and not entry.filename.rpartition("/")[2].startswith(".")
            ]
            # Other methods unpack a whole block at once, however large it turns out.
            if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
                raise InvalidInput("The archive uses an unusual compression. Pack it as an ordinary zip (deflate).")
            self._check(sum(entry.file_size for entry in entries))
            if any(entry.header_offset < 0 for entry in entries):
                raise zipfile.BadZipFile("an entry begins before the file does")
            return [Source(entry.filename, self._copy(archive.open(entry))) for entry in entries]

    def _gunzipped(self, source: Source) -> Source:
        return Source(source.name, self._copy(gzip.open(source.path)))

    def _copy(self, packed: IO[bytes] | gzip.GzipFile) -> Path | bytes:
        """Unpack one file: into memory if it is a small text, and otherwise into the scratch folder."""
        self.files += 1
        with packed:
            block = packed.read(MAX_SMALL_FILE_BYTES)
            self._check(len(block))
            is_small = len(block) < MAX_SMALL_FILE_BYTES and self.bytes < MAX_BYTES_IN_MEMORY
            if is_small and not block.startswith(tuple(_SIGNATURES)):
                self.bytes += len(block)
                return block
            path = self.scratch / f"member-{self.files}"
            with path.open("wb") as file:
                while block:
                    self._check(len(block))
                    self.bytes += file.write(block)
                    block = packed.read(MIB)
        return path

    def _check(self, more_bytes: int) -> None:
        if self.bytes + more_bytes > self.limit or self.files > MAX_PARTS:
            raise TooLarge(
                f"The archive unpacks to over {self.limit // MIB:,} MiB or {MAX_PARTS:,} files, the limit for one of "
                "its size. Send its files unpacked, or in several archives."
            )


def unpack(path: Path, scratch: Path) -> list[Source]:
    """List the file itself or the files in it. Those put on disk go under `scratch`, with names of our own."""
    return list(_Unpacker(path.stat().st_size, scratch).sources(Source(None, path)))
