"""Which of a place's files are a source's, in which order, and whether each is complete."""

import hashlib
import re
from collections.abc import Callable, Sequence
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from meterlens_gateway.sources.places.base import Entry
from meterlens_shared.schemas.common import EARLIEST
from meterlens_shared.schemas.data.sources import SourceDefinition, UrlPlace

# What rsync, WinSCP, browsers, office programs, Hadoop and Spark call a file or folder until it is whole.
_TEMPORARY = re.compile(
    r"^[.~]|^_temporary$|(~|\.(part|partial|filepart|tmp|temp|crdownload|uploading|inprogress|lock|_copying_))$",
    re.IGNORECASE,
)
EMPTY = "It is empty."
UNSETTLED = "It may still be being written. It is taken once it has stopped changing."


def name_digest(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest()


def shown_name(name: str) -> str:
    """Make a name fit to store, whatever bytes the file system had."""
    return name.encode(errors="replace").decode().replace("\0", "?")[-255:]


class Listing:
    """`files` are those that the source takes, in order. `left_out` gives the reason for each of the others."""

    def __init__(self, definition: SourceDefinition, list_folder: Callable[[str], Sequence[Entry]]) -> None:
        self.definition = definition
        *folder_patterns, self._pattern = ["*"] if isinstance(definition.place, UrlPlace) else _steps(definition)
        entries = list_folder("")
        for pattern in folder_patterns:
            folders = [each.name for each in entries if each.type == "folder" and _is_wanted(each, pattern)]
            entries = [entry for folder in folders for entry in list_folder(f"{folder}/")]
        self._by_name = {entry.name: entry for entry in entries if entry.type != "folder"}
        reasons = {entry: self._why_left_out(entry) for entry in self._by_name.values()}
        self.left_out = {entry: reason for entry, reason in reasons.items() if reason}
        self.files = sorted((entry for entry, reason in reasons.items() if not reason), key=self._position)

    def _position(self, entry: Entry) -> tuple[object, ...]:
        # Runs of digits count as numbers, so that part-2 comes before part-10.
        name = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(30), entry.name)
        return (entry.modified_at or EARLIEST, name) if self.definition.order == "modified" else (name,)

    def _why_left_out(self, entry: Entry) -> str | None:
        name = _last_step(entry)
        marker = self.definition.marker
        if marker and fnmatchcase(name, marker.format(name="*", stem="*")):
            return "It is a marker."
        if not fnmatchcase(name, self._pattern):
            return "Its name does not match the pattern."
        if _TEMPORARY.search(name):
            return "Its name is a temporary or hidden one."
        if entry.type != "file":
            return "It is a link or a special file."
        if self.definition.since and entry.modified_at and entry.modified_at < self.definition.since:
            return "It is older than `since`."
        return None

    def why_incomplete(self, entry: Entry, unchanged_for: timedelta | None) -> str | None:
        """Say why a file may not be whole yet. `unchanged_for` is None in a place that shows only whole files."""
        if entry.size_bytes == 0:
            return EMPTY
        if self.definition.marker:
            path = PurePosixPath(entry.name)
            name = self.definition.marker.format(name=path.name, stem=path.stem)
            if (marker := self._by_name.get(entry.name.removesuffix(path.name) + name)) is None:
                return "Its marker has not come."
            if (marker.modified_at or EARLIEST) < (entry.modified_at or EARLIEST):
                return "It has changed since its marker was written."
        elif unchanged_for is not None and unchanged_for.total_seconds() < self.definition.settle_s:
            return UNSETTLED
        return None


def _steps(definition: SourceDefinition) -> list[str]:
    return definition.pattern.strip("/").split("/")


def _last_step(entry: Entry) -> str:
    return entry.name.rpartition("/")[2]


def _is_wanted(folder: Entry, pattern: str) -> bool:
    return fnmatchcase(_last_step(folder), pattern) and not _TEMPORARY.search(_last_step(folder))
