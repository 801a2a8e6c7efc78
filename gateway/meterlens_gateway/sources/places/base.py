"""What every kind of place offers, and how it fails."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from meterlens_shared.errors import Conflict

TIMEOUT_S = 30  # for a server that says nothing

Write = Callable[[bytes], object]


class SourceFailed(Conflict):
    """The place cannot be used. The message is never a library's or a server's, which can quote credentials."""

    code = "source_failed"


class MustWait(SourceFailed):
    """One file cannot be taken yet. The others may be."""


class Gone(MustWait):
    """A file is not there, although it was listed."""


class Entry(NamedTuple):
    name: str  # from the source's folder down
    type: Literal["file", "folder", "other"]
    size_bytes: int | None = None
    modified_at: datetime | None = None
    version: str = ""  # changes when the file does


class OpenPlace(Protocol):
    shows_partial_files: bool

    def list(self, folder: str) -> Iterable[Entry]:
        """List a folder, which is empty or ends in a slash."""

    def copy(self, entry: Entry, write: Write) -> bool:
        """Pass a file's bytes to `write`, and tell whether it was still the version that was listed.

        It raises `FileNotFoundError` or `PermissionError` where the fault is that one file's.
        """


def connection_fault(error: Exception) -> str:
    return f"The server could not be reached, or the connection broke ({type(error).__name__})."
