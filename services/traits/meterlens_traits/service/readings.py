"""Which of a household's readings traits rest on, and why others are left out."""

from collections import defaultdict

from meterlens_shared.clock import FOREVER_S
from meterlens_shared.consumption.needs import TRAITS
from meterlens_shared.consumption.spans import Subject, Supply
from meterlens_shared.schemas.common import SkippedMeter
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.series.stretches import Stretch


def usable_supplies(
    subject: Subject, days: int = TRAITS.history_days, until_s: int = FOREVER_S
) -> list[tuple[Supply, str]]:
    """Narrow each supply to the last `days` of readings before `until_s`, and pair it with its time zone.

    A supply without a zone takes that of the household's other meters. If none has one, no supply is usable.
    """
    supplies = _recent_supplies(subject, days, until_s)
    if (home_timezone := _timezone(*supplies)) is None:
        return []
    return [(supply, _timezone(supply) or home_timezone) for supply in supplies]


def readings_until_s(subject: Subject) -> int | None:
    """Find the end of the last reading that traits can use."""
    spans = (span for supply, _ in usable_supplies(subject) for span in supply)
    return max((one.end_s for span in spans for one in span.stretches("import") if _is_fine(one)), default=None)


def skipped_meters(subject: Subject) -> list[SkippedMeter]:
    """List the meters that add nothing, each with the reason."""
    supplies = _recent_supplies(subject, TRAITS.history_days, FOREVER_S)
    stretches: dict[str, list[Stretch]] = defaultdict(list)
    for span in (span for supply in supplies for span in supply):
        stretches[span.meter.id] += span.stretches("import")

    def reason(meter_id: str) -> str | None:
        if not stretches[meter_id]:
            return "it has no readings"
        if not any(map(_is_fine, stretches[meter_id])):
            return "its readings are longer than 60 minutes"
        return None if _timezone(*supplies) else "it has no `timezone`"

    reasons = {tenure.meter.id: reason(tenure.meter.id) for tenure in subject.tenures}
    return [SkippedMeter(meter_id=meter_id, reason=why) for meter_id, why in reasons.items() if why]


def shortfall(subject: Subject) -> str | None:
    """Say why there are too few readings for traits, or return None where there are enough."""
    if not subject.tenures:
        return "This customer has no meter. Give a meter their `customer_id`, and import its readings."
    if (missing := TRAITS.shortfall(subject)) is None:
        return None
    left_out = (f"Meter {meter.meter_id!r} is left out, as {meter.reason}." for meter in skipped_meters(subject))
    return " ".join([missing, *left_out])


def _recent_supplies(subject: Subject, days: int, until_s: int) -> list[Supply]:
    supplies = TRAITS.supplies(subject)
    spans = (span for supply in supplies for span in supply)
    end_s = min(until_s, max((span.last_s for span in spans), default=0))
    return [tuple(span.between(end_s - days * DAY_S, end_s) for span in supply) for supply in supplies]


def _timezone(*supplies: Supply) -> str | None:
    return next((span.meter.timezone for supply in supplies for span in reversed(supply) if span.meter.timezone), None)


def _is_fine(stretch: Stretch) -> bool:
    return stretch.max_step_s <= TRAITS.max_step_s
