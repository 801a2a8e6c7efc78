"""What a model's measured scores mean for a reader."""

from meterlens_nilm.ml.model import Card
from meterlens_shared.schemas.nilm.appliances import Grade, Reliability

# Each grade's minimum F1 and maximum error in energy.
_GRADES: tuple[tuple[Grade, float, float], ...] = (("good", 0.8, 0.25), ("fair", 0.65, 0.4))


def grade_appliances(card: Card, step_s: float) -> dict[str, Reliability]:
    """Grade each of a model's appliances for a meter with this step."""
    scores = card.scores_at(step_s)
    unmeasured = Reliability(grade="unmeasured", f1=None, energy_error=None, measured_on=None)
    return {name: _grade(scores[name], card.scored_on) if name in scores else unmeasured for name in card.appliances}


def _grade(scores: dict[str, float], measured_on: str) -> Reliability:
    f1 = round(scores["f1"], 2)
    error = round(scores["energy_error"], 2)
    grade: Grade = next((grade for grade, min_f1, max_error in _GRADES if f1 >= min_f1 and error <= max_error), "weak")
    return Reliability(grade=grade, f1=f1, energy_error=error, measured_on=measured_on)
