"""Sources that files are fetched from, the files that they gave, and their alarms."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, HttpUrl, SecretStr, StrictBool, StringConstraints, model_validator

from meterlens_shared.schemas.admin.runs import ClockTime
from meterlens_shared.schemas.common import Id, Schema, Time, Timezone, example, example_of
from meterlens_shared.schemas.data.imports import RecordKind, SeriesKind
from meterlens_shared.schemas.ebike.webhooks import AppriseUrl, ReceiverKind, ReceiverUrl
from meterlens_shared.settings import GIB

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
FileStatus = Literal["waiting", "importing", "imported", "refused", "cancelled", "undone", "duplicate"]
AlarmKind = Literal["missing", "refused", "incomplete", "unreachable", "restored"]


def _only_a_server(url: HttpUrl) -> HttpUrl:
    if url.username or url.password or url.path not in (None, "/") or url.query or url.fragment:
        raise ValueError("give only a scheme, a host and any port; the rest can hold a key, and goes in `credentials`")
    return url


def _plain_path(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f]", text) or ".." in text.split("/"):
        raise ValueError("a path cannot have a control character or `..` in it")
    return text


def _marker_name(text: str) -> str:
    if not re.fullmatch(r"[^/{}]*(\{name\}|\{stem\})?[^/{}]*", text) or text in ("", "{name}", "{stem}"):
        raise ValueError("a marker is a name beside the file, such as {name}.done, {stem}.ok or _SUCCESS")
    return text


Server = Annotated[HttpUrl, AfterValidator(_only_a_server)]
PathText = Annotated[str, StringConstraints(max_length=1000), AfterValidator(_plain_path)]
HostKey = Annotated[str, StringConstraints(pattern=r"^SHA256:[A-Za-z0-9+/]{43}$")]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,100}$")]
Secret = Annotated[SecretStr, Field(min_length=1, max_length=16_000)]


class FolderPlace(Schema):
    type: Literal["folder"]
    folder: PathText
    """On the workers, in one of METERLENS_SOURCE_FOLDERS."""


class SftpPlace(Schema):
    type: Literal["sftp"]
    host: str = Field(pattern=r"^[A-Za-z0-9._:-]{1,253}$")
    port: int = Field(22, ge=1, le=65_535)
    folder: PathText = ""
    """By default, the one that the user starts in."""
    host_keys: list[HostKey] = Field(default_factory=list, max_length=10)
    """Fingerprints, as `ssh-keygen -l` prints them. A server that has none of them is sent no credentials."""


class S3Place(Schema):
    type: Literal["s3"]
    server: Server
    """The endpoint, such as https://s3.eu-west-2.amazonaws.com."""
    region: str = Field("us-east-1", pattern=r"^[a-z0-9][a-z0-9-]{0,38}[a-z0-9]$")
    bucket: str = Field(pattern=r"^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$")
    folder: PathText = ""
    """What the objects' keys start with, up to a slash."""


class UrlPlace(Schema):
    type: Literal["url"]
    server: Server
    """The URL's scheme, host and port. The rest can hold a key, and is the `path` in `credentials`."""


Place = Annotated[FolderPlace | SftpPlace | S3Place | UrlPlace, Field(discriminator="type")]


class SourceCredentials(Schema):
    """None of these is ever shown again."""

    user: Secret | None = None
    """For SFTP."""
    password: Secret | None = None
    """For SFTP: the user's or, beside `private_key`, the key's."""
    private_key: Secret | None = None
    """For SFTP: the text of an Ed25519, ECDSA or RSA key."""
    access_key_id: Secret | None = None
    """For S3. Without it, the bucket must be public."""
    secret_access_key: Secret | None = None
    """For S3."""
    path: Secret | None = None
    """For a URL: its path and query. `{date}` in it is today, and `{date-7}` a week ago."""
    headers: dict[HeaderName, Secret] | None = Field(None, max_length=10)
    """For a URL: headers to send, such as `Authorization`."""


class SourceSchedule(Schema):
    timezone: Timezone
    """Of `due_by`, and of `{date}`."""
    every_minutes: int = Field(60, ge=1, le=7 * 1440)
    """How often it is looked at. It is also looked at when a file is due."""
    due_by: ClockTime | None = None
    """An alarm is raised if no new file has come by this time of day."""
    due_on: list[Weekday] = Field(default=list(WEEKDAYS), min_length=1, max_length=7)
    """The days on which one is due."""
    files_due: int = Field(1, ge=1, le=1_000_000)
    """How many new files are due."""
    name_due: PathText | None = None
    """The very file that is due, such as `usage-{date-1:%Y%m%d}.csv`."""

    @model_validator(mode="after")
    def _check_what_is_due(self) -> Self:
        if not self.due_by and (self.name_due or self.files_due > 1):
            raise ValueError("`name_due` and `files_due` need a `due_by`")
        if self.name_due and "{date" not in self.name_due:
            raise ValueError("`name_due` needs a date in it, such as {date-1:%Y%m%d}")
        if self.name_due and self.files_due > 1:
            raise ValueError("give `name_due` or `files_due`, not both")
        return self


class SourceDefinition(Schema):
    place: Place
    kind: Literal[SeriesKind, RecordKind]
    """What its files hold."""
    profile: Id | None = None
    """The import profile that they are read with. A file with other columns is refused."""
    options: dict[str, Any] = Field(default_factory=dict, max_length=50)
    """Any options of `POST /v1/imports`, such as `site_id`. They outrank the profile's."""
    schedule: SourceSchedule
    pattern: PathText = Field("*", min_length=1)
    """The names to take, with `*`, `?` and `[0-9]`. `*/*.csv` looks one folder down."""
    since: Time | None = None
    """Files that were last changed before this are left alone."""
    marker: Annotated[PathText, AfterValidator(_marker_name)] | None = None
    """The file that says that another is complete: `{name}.done`, `{stem}.ok`, or one for a folder, `_SUCCESS`."""
    settle_s: int = Field(120, ge=0, le=1800)
    """Without a marker, how long a file in a folder or on SFTP must stay unchanged."""
    final_line_break: bool = True
    """Without a marker, whether a .csv, .tsv or .txt file there must also end with a line break."""
    order: Literal["modified", "name"] = "modified"
    """The order in which files are imported. Where two have the same readings, the later stands."""
    max_bytes: int = Field(GIB, gt=0, le=1024 * GIB)
    """A larger file is refused, as is one over METERLENS_MAX_UPLOAD_BYTES."""


_DEFINITION: dict[str, Any] = {
    "place": {"type": "folder", "folder": "/srv/incoming/head-end"},
    "kind": "readings",
    "profile": "nightly",
    "pattern": "usage-*.csv",
    "schedule": {"timezone": "Europe/London", "every_minutes": 30, "due_by": "06:00"},
}


class SourceRequest(SourceDefinition):
    model_config = example(**_DEFINITION)

    credentials: SourceCredentials | None = None
    """Left out, the stored ones stay, unless the server changes."""
    paused: StrictBool | None = None
    """Left out, a new source runs and another stays as it is."""


class SourceAlarm(Schema):
    model_config = example(
        id=4,
        source="head-end",
        kind="missing",
        detail="No new file had come by 06:00 GMT on 2026-01-16.",
        file_name=None,
        import_id=None,
        raised_at="2026-01-16T06:00:10Z",
    )

    id: int
    source: str
    kind: AlarmKind
    detail: str
    """It never names or quotes a file that was found, since that can be personal data."""
    file_name: str | None
    import_id: str | None
    """The import whose error says why the file was refused."""
    raised_at: datetime


class Source(SourceDefinition):
    model_config = example(
        **_DEFINITION,
        name="head-end",
        credentials_set=[],
        paused=False,
        looked_at="2026-01-16T06:00:00Z",
        error=None,
        last_file_at="2026-01-15T02:32:00Z",
        next_look_at="2026-01-16T06:30:00Z",
        next_due_at="2026-01-17T06:00:00Z",
        alarms=[example_of(SourceAlarm)],
    )

    name: str
    credentials_set: list[str]
    """Which of the credentials it has, and can decrypt."""
    paused: bool
    looked_at: datetime | None
    error: str | None
    """Why the latest look failed."""
    last_file_at: datetime | None
    """When a file was last taken."""
    next_look_at: datetime | None
    """Null while it is paused."""
    next_due_at: datetime | None
    alarms: list[SourceAlarm]
    """The latest 20."""


class SourceFile(Schema):
    model_config = example(
        id=31,
        name="usage-20260114.csv",
        status="imported",
        reason=None,
        size_bytes=48213,
        modified_at="2026-01-15T02:10:00Z",
        recorded_at="2026-01-15T02:32:00Z",
        sha256=64 * "0",
        import_id="job_5f1c9a0e7b3d4c21",
        can_retry=False,
    )

    id: int
    name: str | None
    """Null after METERLENS_UNDO_DAYS, or an erasure that it may concern."""
    status: FileStatus
    reason: str | None
    """Why it waits, or was not imported."""
    size_bytes: int | None
    modified_at: datetime | None
    recorded_at: datetime
    """When it was taken or, while it waits, first seen."""
    sha256: str | None
    import_id: str | None
    """Its import or, for a duplicate, that of the file with the same bytes."""
    can_retry: bool


class FetchOutcome(Schema):
    """The result of a job that looks at a source."""

    import_ids: list[str] = Field(default_factory=list)
    """The imports that it queued, in order."""
    duplicates: int = 0
    too_large: int = 0
    waiting: int = 0
    error: str | None = None
    """Why a scheduled look failed. One that was asked for fails as a job."""


class FoundFile(Schema):
    name: str
    size_bytes: int | None
    modified_at: datetime | None
    verdict: str
    """What a look would do with it."""


class SourceTrial(Schema):
    """The result of a job that tests a source."""

    found: int
    matching: int
    files: list[FoundFile]
    """The latest 50, with those that match first."""
    dry_run_id: str | None
    """A dry run of the latest file that matches and is complete."""


class SourceContactRequest(Schema):
    """Give either `url` or `apprise_url`."""

    model_config = example(url="https://desk.example/data-alarms")

    url: ReceiverUrl | None = None
    apprise_url: AppriseUrl | None = None

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if (self.url is None) == (self.apprise_url is None):
            raise ValueError("give either `url` or `apprise_url`")
        return self


class SourceContact(Schema):
    model_config = example(name="data-desk", kind="apprise", destination="mailtos://", pending=0, error=None)

    name: str
    kind: ReceiverKind
    destination: str
    """Of a webhook, the scheme and host. Of an Apprise URL, the scheme."""
    pending: int
    """Messages that are still to be delivered."""
    error: str | None
    """Why the latest attempt failed."""
    secret: str | None = None
    """A webhook's signing secret, in the reply that makes it or changes its URL, and never again."""
