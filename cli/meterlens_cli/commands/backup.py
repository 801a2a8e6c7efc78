"""The `backup` and `restore` commands. Like `migrate`, they work on the store itself and need no key."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Annotated

import typer

from meterlens.connection import progress_bar
from meterlens_cli.commands.serving import DataDir
from meterlens_shared.errors import Conflict, InvalidInput

STREAM = Path("-")


def backup(
    file: Annotated[Path, typer.Argument(help="The new file, or - for standard output.", allow_dash=True)],
    data_dir: DataDir = Path("meterlens-data"),
) -> None:
    """Write the store and the model registry to one file. Meterlens can be running or stopped."""
    from meterlens_cli.backup.contents import snapshot
    from meterlens_cli.backup.format import write_parts
    from meterlens_cli.backup.target import open_target

    if file == STREAM and sys.stdout.isatty():
        raise InvalidInput("A backup is not for a terminal. Redirect it to a file, and give a container no TTY (-T).")
    with (
        nullcontext(sys.stdout.buffer) if file == STREAM else _new_file(file) as output,
        open_target(data_dir, to_restore=False) as platform,
        snapshot(platform) as (manifest, parts),
        _with_progress(parts, "Backing up") as tracked,
    ):
        write_parts(output, manifest, tracked)
    print(f"Backed up as of {manifest.created_at:%Y-%m-%d %H:%M:%S} UTC. It holds personal data.", file=sys.stderr)


def restore(
    file: Annotated[Path, typer.Argument(help="A backup, or - for standard input.", allow_dash=True)],
    data_dir: DataDir = Path("meterlens-data"),
) -> None:
    """Fill a new installation from a backup of this release or an earlier one, before its first start."""
    from meterlens_cli.backup.contents import restore_parts
    from meterlens_cli.backup.format import read_parts
    from meterlens_cli.backup.target import open_target

    with nullcontext(sys.stdin.buffer) if file == STREAM else file.open("rb") as source:
        manifest, parts = read_parts(source)
        with open_target(data_dir, to_restore=True) as platform, _with_progress(parts, "Restoring") as tracked:
            restore_parts(platform, manifest, tracked)
    print(f"Restored as of {manifest.created_at:%Y-%m-%d %H:%M:%S} UTC.", file=sys.stderr)
    print("Alert receivers are paused until an admin calls POST /v1/ebike-monitor/webhooks/resume.", file=sys.stderr)
    print("Sources are paused until each is resumed: `meterlens sources resume NAME`.", file=sys.stderr)


@contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a new file that only its owner can read, and that gets its name once it is whole and on disk."""
    if path.exists():
        raise Conflict(f"{path} exists, and a backup never replaces a file. Choose another name.")
    if not path.parent.is_dir():
        raise InvalidInput(f"There is no folder {path.parent}. Create it first.")
    with tempfile.TemporaryDirectory(prefix=".meterlens-backup-", dir=path.parent) as folder:
        with (partial := Path(folder, "partial")).open("wb") as file:
            partial.chmod(0o600)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.rename(path)


@contextmanager
def _with_progress(parts: Iterable[tuple[str, bytes]], action: str) -> Iterator[Iterator[tuple[str, bytes]]]:
    def counted() -> Iterator[tuple[str, bytes]]:
        size = 0
        for name, data in parts:
            size += len(data)
            bar.update(task, description=f"{action} {name.rpartition('/')[0]} ({size / 1e6:,.0f} MB so far)")
            yield name, data

    with progress_bar() as bar:
        task = bar.add_task(action, total=None)
        yield counted()
