"""A folder on the worker.

Whoever delivers files can also make links. So each step of a path is opened from the one above, following none.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from meterlens_gateway.sources.places.base import Entry, SourceFailed, Write
from meterlens_shared.clock import to_time
from meterlens_shared.schemas.data.sources import FolderPlace
from meterlens_shared.settings import MIB

_NO_LINKS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # opening a pipe would otherwise wait for a writer


def folder_refusal(folder: Path, allowed: Sequence[Path]) -> str | None:
    """Say why a folder may not be read, by its name alone, or return None if it may."""
    if folder.is_absolute() and any(map(folder.is_relative_to, allowed)):
        return None
    return "The folder is not in one of METERLENS_SOURCE_FOLDERS. Choose another, or ask the operator to allow it."


def explain(error: Exception) -> str | None:
    return f"The worker cannot read the folder: {error.strerror}." if isinstance(error, OSError) else None


@contextmanager
def open_folder(place: FolderPlace, allowed: Sequence[Path]) -> Iterator["Folder"]:
    real = Path(place.folder).resolve()
    roots = [root.resolve() for root in allowed]
    if reason := folder_refusal(real, roots):
        raise SourceFailed(f"{reason} A link counts as where it leads.")
    yield Folder(next(filter(real.is_relative_to, roots)), real)


class Folder:
    shows_partial_files = True

    def __init__(self, root: Path, folder: Path) -> None:
        self._root = root
        self._below = folder.relative_to(root)

    @contextmanager
    def _opened(self, name: str) -> Iterator[int]:
        with ExitStack() as opened:
            descriptor = None
            for step in (str(self._root), *(self._below / name).parts):
                descriptor = os.open(step, _NO_LINKS, dir_fd=descriptor)
                opened.callback(os.close, descriptor)
            assert descriptor is not None
            yield descriptor

    def list(self, folder: str) -> Iterator[Entry]:
        with self._opened(folder) as descriptor, os.scandir(descriptor) as found:
            for each in found:
                try:
                    yield _entry(folder + each.name, each.stat(follow_symlinks=False))
                except FileNotFoundError:
                    continue  # renamed since it was listed

    def copy(self, entry: Entry, write: Write) -> bool:
        with self._opened(entry.name) as descriptor:
            if _entry(entry.name, os.fstat(descriptor)) != entry:
                return False
            while piece := os.read(descriptor, MIB):
                write(piece)
            return _entry(entry.name, os.fstat(descriptor)) == entry


def _entry(name: str, status: os.stat_result) -> Entry:
    if not stat.S_ISREG(status.st_mode):
        return Entry(name, "folder" if stat.S_ISDIR(status.st_mode) else "other")
    version = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return Entry(name, "file", status.st_size, to_time(status.st_mtime), version)
