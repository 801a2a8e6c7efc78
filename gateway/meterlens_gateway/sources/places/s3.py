"""A folder in an S3 bucket."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, SSLError
from botocore.session import Session

from meterlens_gateway.sources.places.base import TIMEOUT_S, Entry, Write, connection_fault
from meterlens_shared.schemas.data.sources import S3Place
from meterlens_shared.settings import MIB

for _name in ("botocore", "urllib3"):  # they log the headers of requests
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)

# In place of the worker's own AWS profile and files, which can name programs to run and other servers to call.
_NO_AMBIENT_SETTINGS = {
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
}
_CONFIG = {
    "defaults_mode": "legacy",  # `auto` asks the instance's metadata for its region
    "s3": {"addressing_style": "path"},  # the endpoint itself, and no host named after the bucket
    "proxies": {},
    "connect_timeout": TIMEOUT_S,
    "read_timeout": TIMEOUT_S,
    "retries": {"total_max_attempts": 1},  # the next look tries again
}
_REFUSALS = {
    400: "The server refused the request. Check `server` and `region`.",
    403: "The server refused the keys, or they may not list the bucket.",
    404: "The bucket does not exist.",
}


def _status(error: ClientError) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])


def explain(error: Exception) -> str | None:
    if isinstance(error, ClientError):
        if 300 <= (status := _status(error)) < 400:
            return "The bucket is elsewhere. Redirects are not followed: correct `server` and `region`."
        return _REFUSALS.get(status, f"The server answered {status}.")
    if isinstance(error, SSLError):
        return "The server's certificate is not trusted, or it does not speak TLS."
    return connection_fault(error) if isinstance(error, BotoCoreError) else None


@contextmanager
def open_s3(place: S3Place, credentials: Mapping[str, Any]) -> Iterator["Bucket"]:
    """Open a bucket with the source's keys, or with none. The worker's own AWS identity is never used."""
    client = Session(_NO_AMBIENT_SETTINGS).create_client(
        "s3",
        endpoint_url=str(place.server),
        region_name=place.region,
        aws_access_key_id=credentials.get("access_key_id"),
        aws_secret_access_key=credentials.get("secret_access_key"),
        config=Config(**_CONFIG, signature_version="s3v4" if credentials else UNSIGNED),
    )
    with closing(client):
        yield Bucket(client, place)


class Bucket:
    shows_partial_files = False

    def __init__(self, client: Any, place: S3Place) -> None:
        self._client = client
        self._bucket = place.bucket
        self._root = f"{place.folder.strip('/')}/".lstrip("/")

    def list(self, folder: str) -> Iterator[Entry]:
        paginator = self._client.get_paginator("list_objects_v2")
        for page in paginator.paginate(Bucket=self._bucket, Prefix=self._root + folder, Delimiter="/"):
            for each in page.get("CommonPrefixes", []):
                yield Entry(each["Prefix"].removeprefix(self._root).removesuffix("/"), "folder")
            for each in page.get("Contents", []):
                if not each["Key"].endswith("/"):  # the empty object that some tools make for a folder
                    name = each["Key"].removeprefix(self._root)
                    yield Entry(name, "file", each["Size"], each["LastModified"], each["ETag"])

    def copy(self, entry: Entry, write: Write) -> bool:
        try:
            reply = self._client.get_object(Bucket=self._bucket, Key=self._root + entry.name, IfMatch=entry.version)
        except ClientError as error:
            if _status(error) == 412:
                return False
            raise {403: PermissionError(), 404: FileNotFoundError()}.get(_status(error), error) from None
        with closing(reply["Body"]) as body:
            for piece in body.iter_chunks(MIB):
                write(piece)
        return True
