"""The errors that refuse a file, and the wording that they share."""

from collections.abc import Iterable
from typing import get_args

from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.data.imports import Unit


class OptionNeeded(InvalidInput):
    """The file can be read in more than one way, and an option would settle which."""

    code = "option_needed"

    def __init__(self, cause: str, option: str, remedy: str, choices: Iterable[str] = (), hint: str = "") -> None:
        super().__init__(f"{cause} Set `{option}` to {remedy}. {hint}".rstrip(), option=option, choices=list(choices))


class NoData(InvalidInput):
    """Nothing of the kind wanted. Beside a part that has some, as notes are beside a table, it is passed over."""


def quoted(text: object) -> str:
    """Quote a cell for a message, cutting a long one short."""
    text = "" if text is None else str(text)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listed(names: Iterable[str]) -> str:
    """Quote the first few names for a message."""
    names = list(names)
    return ", ".join(map(quoted, names[:12])) + (", ..." if len(names) > 12 else "")


def needs_unit(name: str) -> OptionNeeded:
    cause = f"Nothing in the file gives the unit of {quoted(name) if name else 'its values'}."
    return OptionNeeded(cause, "unit", "kWh or Wh for energy, or kW or W for mean power", get_args(Unit))


def needs_values(cause: str) -> OptionNeeded:
    remedy = "register for a running total, or interval for the energy of each interval"
    return OptionNeeded(cause, "values", remedy, ["register", "interval"])


def looks_like_register(meter: str) -> OptionNeeded:
    return needs_values(f"The values of meter {meter!r} keep rising, as the running total of a register does.")


def needs_stamp(cause: str) -> OptionNeeded:
    return OptionNeeded(cause, "stamp", "start or end", ["start", "end"])
