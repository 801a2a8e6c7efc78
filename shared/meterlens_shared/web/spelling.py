"""Refuses a misspelt query parameter, which would otherwise be ignored and give a wrong answer.

Names that resemble no option pass, since dashboards and proxies add their own.
"""

from collections.abc import Collection
from difflib import get_close_matches
from urllib.parse import parse_qsl

from meterlens_shared.errors import InvalidInput

_MOST_NAMES, _LONGEST_NAME = 50, 40
_LEAST_LIKENESS = 0.7  # low enough to take `status` for `state`: alerts have the one, and jobs the other


def refuse_misspelt(query_string: bytes, known: Collection[str]) -> None:
    for name, _ in parse_qsl(query_string.decode("latin-1"), keep_blank_values=True)[:_MOST_NAMES]:
        short = name[:_LONGEST_NAME]
        if name not in known and (meant := get_close_matches(short.lower(), known, 1, _LEAST_LIKENESS)):
            raise InvalidInput(f"There is no option {short!r} here. Did you mean `{meant[0]}`?")
