"""Opens the parts of an upload: the file itself, the files in an archive, and the sheets of a workbook."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from meterlens_gateway.imports.readers.containers import Source, format_of, unpack
from meterlens_gateway.imports.readers.formats.delimited import read_delimited
from meterlens_gateway.imports.readers.formats.grid import Grid
from meterlens_gateway.imports.readers.formats.json_rows import read_json
from meterlens_gateway.imports.readers.formats.parquet import read_parquet
from meterlens_gateway.imports.readers.formats.text import encoding_of
from meterlens_gateway.imports.readers.formats.workbook import read_workbook
from meterlens_gateway.imports.readers.journal import Journal, Progress
from meterlens_gateway.imports.readers.refusals import NoData, OptionNeeded, listed
from meterlens_gateway.imports.readers.small_files import Run, join_small_files
from meterlens_gateway.imports.readers.tables.table import Table
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.data.imports import Interpretation, ReadOptions, Receipt


@dataclass(frozen=True)
class Document:
    """A file in a format that holds readings alone."""

    interpretation: Interpretation
    source: Source


def _open_parts(source: Source, encoding: str | None) -> Iterator[Grid | Document]:
    if not source.size:
        raise NoData("The file is empty. Send it as the request's body.")
    found = format_of(source)
    if found == "xlsx":
        yield from read_workbook(source.path, source.name)
    elif found == "parquet":
        yield read_parquet(source.path, source.name)
    elif found == "json":
        yield read_json([source], encoding or encoding_of(source))
    elif found == "text":
        yield read_delimited(source, encoding or encoding_of(source))
    else:
        kind: Literal["green_button", "nem12"] = "green_button" if found == "xml" else "nem12"
        yield Document(Interpretation(part=source.name, format=kind, encoding=encoding or encoding_of(source)), source)


def read_parts(
    path: Path,
    scratch: Path,
    options: ReadOptions,
    journal: Journal[Receipt],
    progress: Progress,
    read: Callable[[Grid | Document, Progress], None],
    find: Callable[[Grid], Table] | None = None,
) -> None:
    """Call `read` for each part of an upload.

    A part with nothing of the kind wanted is passed over with a warning, provided that another has something. Given a
    way to `find` a table, small files with the same columns are read as one part.
    """
    sources = unpack(path, scratch)
    runs: Iterable[Run] = (([source], None) for source in sources)
    if find and not options.part:
        runs = join_small_files(sources, options.encoding, find)

    def report(done: int, files: int, share: float) -> None:
        progress((done + files * share) / len(sources))

    names: list[str] = []
    passed_over: dict[str | None, NoData] = {}
    parts_read = 0
    done = 0
    for run, joined in runs:
        source = run[0]
        name = source.name
        report_share = partial(report, done, len(run))
        done += len(run)
        if options.part and name and not f"{options.part}/".startswith(f"{name}/"):
            names.append(name)  # left unopened, since it may be what is broken
            continue
        try:
            for part in [joined] if joined else _open_parts(source, options.encoding):
                name = part.interpretation.part
                names += [name] if name else []
                if options.part in (None, name, source.name):
                    try:
                        read(part, report_share)
                        parts_read += 1
                    except NoData as error:
                        passed_over |= dict.fromkeys([name, *(each.name for each in run[1:])], error)
        except NoData as error:
            passed_over[name] = error
        except InvalidInput as error:
            if len(sources) > 1 or len(names) > 1:
                error.args = (f"In {name!r}: {error} To read one sheet or file alone, set `part`.",)
            raise
    if not parts_read and passed_over:
        raise list(passed_over.values())[-1]
    if not parts_read and options.part:
        if not names:
            raise InvalidInput("The file has no sheets or files in it. Leave out `part`.")
        raise OptionNeeded(f"The file has no part {options.part!r}.", "part", f"one of {listed(names)}", names)
    if not parts_read:
        raise NoData("The archive has no files in it.")
    for name, refusal in passed_over.items():
        journal.warn(f"{name!r} was passed over. {refusal}")
