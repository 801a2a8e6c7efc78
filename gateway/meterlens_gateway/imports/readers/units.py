"""Finds units of energy, power and temperature in text."""

import math
import re
from typing import NamedTuple

import numpy as np

from meterlens_gateway.imports.readers import words
from meterlens_gateway.imports.readers.words import any_word, fold
from meterlens_shared.schemas.data.imports import TemperatureUnit

# Powers of ten. A lone m is mega, since headers are often in lower case; `unit_in` knows mW and mWh.
_PREFIXES = {
    "": 0,
    "milli": -3,
    "k": 3,
    "kilo": 3,
    "к": 3,
    "m": 6,
    "mega": 6,
    "м": 6,
    "g": 9,
    "giga": 9,
    "г": 9,
    "t": 12,
    "tera": 12,
}
_NUMERALS = {"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "兆": 6, "亿": 8, "億": 8, "吉": 9}
_NUMBER_WORDS = {"thousand": 3, "tsd": 3, "тыс": 3, "million": 6, "mio": 6, "млн": 6, "billion": 9}
_HOURS = r"h(?:rs?|s|ours?|eures?|oras?)?|stunden?|uur|tim\w*|ч\w*"
_UNIT = re.compile(
    rf"""(?:\b(?P<word>{"|".join(_NUMBER_WORDS)})\w*\ (?:of\ )?)? (?P<numerals>[{"".join(_NUMERALS)}]*)
    (?: \ ?\b(?P<prefix>milli|kilo|mega|giga|tera|[kmgtкмг]?) (?:w|вт|\ ?watts?) (?P<hours>\ ?(?:{_HOURS}))?\b
      | (?P<watt>[瓦瓩])特? (?P<cjk_hours>\ ?小?[时時])?
      | (?:(?<=[{"".join(_NUMERALS)}])|\b)(?P<degree>度)\b
    )""",
    re.VERBOSE,
)
BARE_UNIT = re.compile(r"(?i)[kmg]?(?:w|var?)h?")  # active, reactive or apparent
_MILLI = re.compile(r"\bmWh?\b|毫瓦")
_PER_HOUR = re.compile(r"(?i)wh ?/ ?h\b")
# (1000 kWh) and (0.1 kWh) are units of their own.
_FACTOR = re.compile(r"(?i)[(\[（]\s*(?:in )?(?:10(?:\^|\*\*)(\d)|(10+|1[,. ]000|'?000s?|0[.,]0*1))\s*(?=[kmg]?wh?\b)")
# In `kWh x 1000`, the values may have been multiplied, or may have to be.
_UNCLEAR_FACTOR = re.compile(r"(?i)(?<![a-z])[x×*]\s*(?:10|0[.,]\d)|wh?\s*[x×*/]\s*1[,. ]?00|10[⁰¹²³⁴-⁹]")

_TEMPERATURE_UNITS: dict[TemperatureUnit, re.Pattern[str]] = {
    "F": any_word("f degf fahrenheit", "华氏"),
    "K": any_word("k degk kelvins?"),
    "C": any_word("c degc celsius centigrade", "摄氏"),
}
_TENTHS = re.compile(r"(?i)0[.,]1\s*(?:°|℃|deg)|tenths|1/10")
ZERO_CELSIUS_K = 273.15


class Scale(NamedTuple):
    """A unit, as a power of ten of kWh or kW."""

    exponent: int
    is_power: bool

    def __str__(self) -> str:
        prefixes = {-6: "m", -3: "", 0: "k", 3: "M", 6: "G", 9: "T"}
        return prefixes.get(self.exponent, f"10^{self.exponent} k") + ("W" if self.is_power else "Wh")


def unit_in(text: str) -> Scale | None:
    """Find the unit of energy or power that a text names. One of energy goes first, and an unclear one is none."""
    found = [_scale_of(match) for match in _UNIT.finditer(fold(text))]
    if not found or _UNCLEAR_FACTOR.search(text):
        return None
    exponent, is_power = min(found, key=lambda scale: scale.is_power)
    if _MILLI.search(text):
        exponent = -6
    return Scale(exponent + _factor_exponent(text), is_power or bool(_PER_HOUR.search(text)))


def _scale_of(match: re.Match[str]) -> Scale:
    is_kilo = match["degree"] or match["watt"] == "瓩"
    exponent = 3 if is_kilo else _PREFIXES[match["prefix"] or ""]
    exponent += _NUMBER_WORDS.get(match["word"], 0) + sum(_NUMERALS[numeral] for numeral in match["numerals"])
    return Scale(exponent - 3, is_power=not (match["hours"] or match["cjk_hours"] or match["degree"]))


def _factor_exponent(text: str) -> int:
    if not (match := _FACTOR.search(text)):
        return 0
    if match[1]:
        return int(match[1])
    if re.fullmatch(r"0[.,]0*1", match[2]):
        return round(math.log10(float(match[2].replace(",", "."))))
    return match[2].count("0")


def scaled(values: np.ndarray, exponent: int) -> np.ndarray:
    """Multiply by a power of ten, dividing where it is negative so that 123 Wh gives exactly 0.123."""
    return values * 10**exponent if exponent > 0 else values / 10**-exponent if exponent else values


def is_other_quantity(text: str) -> bool:
    """Tell whether a text names something other than active electricity: `Water` does, `Hot water (kWh)` does not."""
    folded = fold(text)
    is_electric = unit_in(text) or re.search(r"\b(?:electric|controlled|hot water)", folded)
    is_per_area = re.search(r"\b[km]?wh? m2\b", folded)
    return bool(
        is_per_area
        or words.NEVER_ENERGY.search(folded)
        or (words.ENERGY_ONLY_BY_UNIT.search(folded) and not is_electric)
    )


def is_extreme(text: str) -> bool:
    """Tell whether a text names a maximum or minimum. `Peak (kW)` is one, while `Peak (kWh)` is a tariff."""
    folded = fold(text)
    unit = unit_in(text)
    is_peak = words.PEAK.search(folded) and (unit.is_power if unit else "demand" in folded)
    return bool(is_peak or words.EXTREME.search(folded))


def temperature_unit_in(text: str) -> TemperatureUnit | None:
    """Find the unit of temperature that a text names, if it names exactly one."""
    found = [unit for unit, pattern in _TEMPERATURE_UNITS.items() if pattern.search(fold(text))]
    if _TENTHS.search(text):
        return "tenths_C" if found == ["C"] else None
    return found[0] if len(found) == 1 else None


def to_celsius(values: np.ndarray, unit: str) -> np.ndarray:
    if unit == "F":
        return (values - 32) / 1.8
    if unit == "K":
        return (values - ZERO_CELSIUS_K).round(10)
    return values / 10 if unit == "tenths_C" else values
