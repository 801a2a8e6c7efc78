"""Parses one date or time, as people write it."""

import re
import unicodedata
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from meterlens_shared.series.arrays import DAY_S, HOUR_S

DATE = 1
CLOCK = 2
OFFSET = 4
MAX_CLOCK_S = DAY_S + HOUR_S  # some files count on to 25:00 on the day that the clock goes back

# How the months' names begin in English, German, Dutch, the Scandinavian and the Romance languages, without accents.
_MONTH_NAMES = (
    "jan ene gen|feb fev|mar mrz mrt maa maer|apr avr abr|may mai mei maj mag|jun juin giu|jul juil lug|aug aou ago"
    "|sep set|oct okt ott out|nov|dec dez dic des"
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES.split("|"), 1) for name in names.split()}
_MONTH = rf"(?!marras)(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"  # marraskuu is Finnish for November
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4}|\d\d(?=年))[-/.年] ?(?P<month>\d\d?|[a-z]{3})[-/.月] ?(?P<day>\d\d?)[日.]?",
        rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)[-/.] ?{_YEAR}\.?",
        rf"{_DAY}(?:[-/ ]| de )?{_MONTH}(?: de)?[-/, ]*{_YEAR}:?",
        rf"{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}",
        r"(?P<year>(?:19|20)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)(?:\.0$)?(?!\d\d(?:\D|$))",
        r"(?P<year>(?:19|20)\d\d)[-/年](?P<month>\d\d|\d(?=月))月?$",
        rf"{_MONTH}[- ](?P<year>(?:19|20)\d\d)$",
    )
]
# In English, or by the endings and abbreviations of other languages. Any other word may be a label, such as Total.
_WEEKDAY = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[a-z]+(?:[dt]ag|tai|[a-z]di)"
    r"|mittwoch|keskiviikko|dimanche|[a-z]{2})[.,]? +"
)
_BEFORE_CLOCK = re.compile(r" (?:at|a|um|om|klo?\.?) (?=\d)")
_DATE_AND_HOUR = re.compile(r"^(20\d{6})(\d\d)$")
_SPREADSHEET_DAY_ZERO = re.compile(r"1899-12-3[01] |1900-01-01 (?=00:00)")
# An abbreviation such as CEST names no one zone, so it counts only for the offset beside it.
_ZONE = r"""\s?(?:(?P<utc>z|utc|gmt)|[a-z]{1,3}[tz](?=\s?[-+]\d\d:?\d\d))?
    \s?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?
    (?:\s?\(?[a-z]{1,3}[tz]\)?|\[.*\]|\s\([a-z ]+\)|\suhr)?"""
_CLOCK = r"""(?P<noon>上午|下午)?\s? (?P<h>\d\d?)
    (?:%s(?P<m>\d\d)分?(?:[:.]?(?P<s>\d\d?(?:[.,]\d+)?)秒?)? | [时点] | (?=\s?[ap]m)) \s?(?:(?P<half>[ap])\.?m\.?)?"""
# Without a date before it, 10.30 or 1030 is a number.
_CLOCK_ALONE = re.compile(_CLOCK % "[:h时点]" + _ZONE, re.ASCII | re.VERBOSE)
_CLOCK_AFTER_DATE = re.compile(rf"(?:[\st,_-]*{_CLOCK % '[:h时点.]?'})?{_ZONE}", re.ASCII | re.VERBOSE)
_EPOCH = date(1970, 1, 1).toordinal()


class ParsedTime(NamedTuple):
    seconds: int = 0  # the date plus the clock, less the offset
    clock: int = 0  # seconds from midnight
    has: int = 0  # the sum of DATE, CLOCK and OFFSET, for those given; 0 for what is no time


def _plain(text: str) -> str:
    text = text[:80].lower()
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    text = _DATE_AND_HOUR.sub(r"\1 \2:00", _BEFORE_CLOCK.sub(" ", text))
    return text[weekday.end() :] if (weekday := _WEEKDAY.match(text)) else text


def _date_in(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.match(text) for pattern in _DATES)), None)


def possible_orders(text: str) -> set[bool] | None:
    """Find the values of `day_first` that make the text a date, or None where the order makes no difference."""
    match = _date_in(_plain(text))
    if not match or "first" not in match.re.groupindex or int(match["first"]) == int(match["second"]):
        return None
    # Nobody writes the month first with dots.
    orders = {True} if match["mark"] == "." else {True, False}
    return {order for order in orders if parse_time(text, order).has} or None


def open_date(text: str) -> tuple[str, str] | None:
    """Split a date whose order is open, such as 03/04/25, into its presumed day and month, and its presumed year."""
    match = _DATES[1].match(_plain(text))
    return (match["first"] + match["mark"] + match["second"], match["year"]) if match else None


def _days(parts: dict[str, str], day_first: bool | None) -> int:
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["second"])[:: 1 if day_first else -1]
    year = int(parts["year"])
    month = parts["month"]
    year += 0 if year >= 100 else 2000 if year < 71 else 1900
    return (
        date(year, int(month) if month.isdigit() else _MONTHS.get(month, 0), int(parts.get("day", 1))).toordinal()
        - _EPOCH
    )


def _clock_s(match: re.Match[str]) -> int:
    hour = int(match["h"])
    minute = int(match["m"] or 0)
    second = round(float((match["s"] or "0").replace(",", ".")))
    if (half := match["half"] or match["noon"]) and hour <= 12:
        hour = hour % 12 + 12 * (half in ("p", "下午"))
    if minute > 59 or second > 60 or (clock := hour * HOUR_S + minute * 60 + second) > MAX_CLOCK_S:
        raise ValueError
    return clock


@lru_cache(maxsize=2**17)
def parse_time(text: str, day_first: bool | None) -> ParsedTime:
    """Parse a date, a time of day or both. `has` is 0 for a text that is none of them."""
    text = _plain(text)
    if day_zero := _SPREADSHEET_DAY_ZERO.match(text):
        # A spreadsheet keeps a time of day as a moment on its day zero, and 24:00 on the next.
        text = "24:00" if text.startswith("1900") else text[day_zero.end() :]
    dated = _date_in(text)
    match = _CLOCK_AFTER_DATE.fullmatch(text, dated.end()) if dated else _CLOCK_ALONE.fullmatch(text)
    if not match:
        return ParsedTime()
    try:
        days = _days(dated.groupdict(), day_first) if dated else 0
        clock = _clock_s(match) if match["h"] else 0
    except ValueError:
        return ParsedTime()
    offset = int(match["hours"] or 0) * HOUR_S + int(match["minutes"] or 0) * 60
    has = DATE * bool(dated) + CLOCK * bool(match["h"]) + OFFSET * bool(match["utc"] or match["sign"])
    seconds = days * DAY_S + clock + (offset if match["sign"] == "-" else -offset)
    return ParsedTime(seconds, clock, has) if offset <= 14 * HOUR_S else ParsedTime()


def parse_offset(text: str) -> int | None:
    """Parse an offset that stands alone, such as `UTC` or `+02:00`, into seconds east of UTC."""
    midnight = parse_time(f"00:00 {text}", None)
    return -midnight.seconds if midnight.has & OFFSET else None
