"""Decodes text files, a block of whole lines at a time."""

import io
import re
from collections.abc import Iterator
from typing import get_args

import charset_normalizer

from meterlens_gateway.imports.readers.containers import Source
from meterlens_gateway.imports.readers.limits import MAX_ROW_BYTES
from meterlens_gateway.imports.readers.refusals import OptionNeeded
from meterlens_shared.errors import TooLarge
from meterlens_shared.schemas.data.imports import Encoding

ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
SAMPLE_BYTES = 2**18
MAX_STRANGE_SHARE = 0.2
# The first drops a byte-order mark, and the second has the characters that Windows adds.
CODECS = {"utf-8": "utf-8-sig", "shift_jis": "cp932"}


def encoding_of(source: Source) -> str:
    """Detect a text file's encoding from its beginning, and ask where the text then makes no sense."""
    with source.open() as file:
        sample = file.read(SAMPLE_BYTES) + file.readline(MAX_ROW_BYTES)
        sample += file.read(len(sample) % 2 if b"\0" in sample else 0)
    if is_utf_8(sample):
        return "utf-8"
    matches = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1)
    for encoding in (each for match in matches for each in match.could_be_from_charset):
        if _makes_sense(sample.decode(encoding), encoding):
            return encoding.replace("_", "-")
    raise _not_text("a known encoding")


def is_utf_8(data: bytes) -> bool:
    """Tell whether bytes are UTF-8, which text in another encoding never is by chance."""
    return b"\0" not in data and (data.isascii() or data.decode(errors="ignore").encode() == data)


def _makes_sense(text: str, encoding: str) -> bool:
    """Tell real text from what Shift-JIS, Big5 or Cyrillic turn into when they are decoded as something else."""
    letters = re.sub(r"[\x00-\x7f]+", "", text)
    if encoding == "gb18030":
        rare = letters.encode("gb2312", errors="replace").count(b"?")
        return rare <= MAX_STRANGE_SHARE * len(letters)
    if encoding == "cp1252":
        strange = "".join(re.findall(r"[^\x00-\x7f\xa0]{3,}", text))
        return len(strange) <= MAX_STRANGE_SHARE * len(letters)
    return True


def _not_text(encoding: str) -> OptionNeeded:
    cause = f"The file is not text in {encoding}, nor xlsx, Parquet or a zip."
    return OptionNeeded(cause, "encoding", "its encoding, or save it as UTF-8", get_args(Encoding))


def blocks(source: Source, encoding: str, size: int) -> Iterator[tuple[str, float]]:
    """Yield blocks of about `size` characters that end at a line's end outside quotes, each with the share read."""
    total = max(source.size, 1)
    try:
        with source.open() as raw, io.TextIOWrapper(raw, CODECS.get(encoding, encoding)) as file:
            while block := file.read(size):
                open_quote = '"' in block and block.count('"') % 2 == 1
                tail = []
                length = 0
                while line := file.readline(MAX_ROW_BYTES):
                    tail.append(line)
                    open_quote ^= line.count('"') % 2 == 1
                    if (length := length + len(line)) >= MAX_ROW_BYTES:
                        raise TooLarge("A row is over 1 MiB long. Look for a quotation mark that is never closed.")
                    if not open_quote:
                        break
                yield "".join([block, *tail]), raw.tell() / total
    except UnicodeError as error:
        raise _not_text(encoding) from error
