"""Markdown tables. Each row is printed as soon as it is known, since some take minutes."""

from collections.abc import Iterable, Sequence


def print_row(*cells: object, digits: int = 3) -> None:
    texts = (f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "", digits: int = 3) -> None:
    if title:
        print(f"\n{title}")
    print_header(*header)
    for row in rows:
        print_row(*row, digits=digits)
