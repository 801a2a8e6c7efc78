"""Opens a source's place, under the address rules and the operator's settings."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

from meterlens_gateway.sources.places import folder, url
from meterlens_gateway.sources.places.base import Entry, Gone, MustWait, OpenPlace, SourceFailed, Write
from meterlens_shared.errors import MeterlensError
from meterlens_shared.outbound.address_check import checking_connections
from meterlens_shared.schemas.data.sources import FolderPlace, S3Place, SftpPlace, SourceDefinition, UrlPlace
from meterlens_shared.settings import Settings

MAX_ENTRIES = 200_000  # in all the folders of one look


class Reader:
    """A place that is open inside a `with`. Each call keeps to the address rules, and fails in our own words."""

    place: OpenPlace
    _opening: AbstractContextManager[OpenPlace]
    _explain: Callable[[Exception], str | None]

    def __init__(self, definition: SourceDefinition, credentials: Mapping[str, Any], settings: Settings) -> None:
        self._allowed = settings.webhook_allowed_networks
        self._listed = 0
        place = definition.place
        self._is_encrypted = not isinstance(place, S3Place | UrlPlace) or place.server.scheme == "https"
        # The libraries for SFTP and S3 are imported only by a worker that needs them.
        if isinstance(place, FolderPlace):
            self._opening = folder.open_folder(place, settings.source_folders)
            self._explain = folder.explain
        elif isinstance(place, SftpPlace):
            from meterlens_gateway.sources.places import sftp

            self._opening = sftp.open_sftp(place, credentials)
            self._explain = sftp.explain
        elif isinstance(place, S3Place):
            from meterlens_gateway.sources.places import s3

            self._opening = s3.open_s3(place, credentials)
            self._explain = s3.explain
        else:
            self._opening = url.open_url(place, credentials, definition.schedule.timezone, self._allowed)
            self._explain = url.explain

    def __enter__(self) -> Self:
        with self._guarded():
            self.place = self._opening.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        with self._guarded():
            self._opening.__exit__(None, None, None)

    def list(self, folder: str) -> list[Entry]:
        entries = []
        with self._guarded():
            for entry in self.place.list(folder):
                entries.append(entry)
                self._listed += 1
                if self._listed > MAX_ENTRIES:
                    raise SourceFailed(f"The source has over {MAX_ENTRIES:,} files. Move the old ones elsewhere.")
        return entries

    def copy(self, entry: Entry, write: Write) -> bool:
        with self._guarded():
            try:
                return self.place.copy(entry, write)
            except FileNotFoundError:
                raise Gone("It is not there.") from None
            except PermissionError:
                raise MustWait("It may not be read. Check its permissions.") from None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with checking_connections(self._is_encrypted, self._allowed) as check:
            try:
                yield
            except MeterlensError:
                raise
            except Exception as error:
                reason = check.refusal or self._explain(error)
                raise SourceFailed(reason or f"The source gave no usable answer ({type(error).__name__}).") from None
