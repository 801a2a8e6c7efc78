"""A folder on an SFTP server."""

import io
import logging
import socket
import stat
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import paramiko

from meterlens_gateway.sources.places.base import TIMEOUT_S, Entry, SourceFailed, Write, connection_fault
from meterlens_shared.clock import to_time
from meterlens_shared.schemas.data.sources import SftpPlace
from meterlens_shared.settings import MIB

logging.getLogger("paramiko").setLevel(logging.CRITICAL + 1)  # it logs the names of users and files

_WINDOW_BYTES = 4 * MIB  # asked for together, so that a distant server's delay is paid once


class _KnownKeys(paramiko.MissingHostKeyPolicy):
    """Paramiko is given no known hosts, so it asks this about every server, before it sends any credentials."""

    def __init__(self, fingerprints: list[str]) -> None:
        self._fingerprints = fingerprints

    def missing_host_key(self, client: Any, hostname: str, key: Any) -> None:
        if key.fingerprint not in self._fingerprints:
            raise SourceFailed(
                f"The server's host key is {key.fingerprint} ({key.algorithm_name}), which is not in `host_keys`. "
                "Check it with whoever runs the server before you add it."
            )


def explain(error: Exception) -> str | None:
    if isinstance(error, paramiko.AuthenticationException):
        return "The server refused the user, the password or the key."
    if isinstance(error, FileNotFoundError | PermissionError):
        return "The folder does not exist on the server, or this user may not read it."
    return connection_fault(error) if isinstance(error, OSError | EOFError | paramiko.SSHException) else None


@contextmanager
def open_sftp(place: SftpPlace, credentials: Mapping[str, Any]) -> Iterator["Sftp"]:
    password = credentials.get("password")
    key = _read_key(credentials["private_key"], password) if "private_key" in credentials else None
    with socket.create_connection((place.host, place.port), TIMEOUT_S) as connection, paramiko.SSHClient() as client:
        client.set_missing_host_key_policy(_KnownKeys(place.host_keys))
        client.connect(
            place.host,
            sock=connection,
            username=credentials["user"],
            password=None if key else password,
            pkey=key,
            allow_agent=False,
            look_for_keys=False,
            timeout=TIMEOUT_S,
            channel_timeout=TIMEOUT_S,
        )
        give_up = threading.Timer(TIMEOUT_S, client.close)  # Paramiko would wait for ever for SFTP to start
        give_up.start()
        try:
            files = client.open_sftp()
        finally:
            give_up.cancel()
        files.get_channel().settimeout(TIMEOUT_S)
        yield Sftp(files, place.folder)


def _read_key(text: str, passphrase: str | None) -> paramiko.PKey:
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(Exception):  # each fails in its own way on a key of another kind
            return kind.from_private_key(io.StringIO(text), passphrase)
    raise SourceFailed("`private_key` is not an Ed25519, ECDSA or RSA key in OpenSSH's form, or `password` is wrong.")


class Sftp:
    shows_partial_files = True

    def __init__(self, files: paramiko.SFTPClient, folder: str) -> None:
        self._files = files
        self._root = (folder or ".").rstrip("/") + "/"

    def list(self, folder: str) -> Iterator[Entry]:
        for status in self._files.listdir_attr(self._root + folder):
            yield _entry(folder + status.filename, status)

    def copy(self, entry: Entry, write: Write) -> bool:
        path = self._root + entry.name
        size = entry.size_bytes or 0
        with self._files.open(path, "rb") as file:
            for start in range(0, size, _WINDOW_BYTES):
                for piece in file.readv([(start, min(_WINDOW_BYTES, size - start))]):
                    write(piece)
        return _entry(entry.name, self._files.stat(path)) == entry


def _entry(name: str, status: paramiko.SFTPAttributes) -> Entry:
    if not stat.S_ISREG(mode := status.st_mode or stat.S_IFREG):  # a server need not say
        return Entry(name, "folder" if stat.S_ISDIR(mode) else "other")
    return Entry(name, "file", status.st_size, to_time(status.st_mtime or 0), f"{status.st_size} {status.st_mtime}")
