"""Scores offers for customers: the step that one answer and an audience share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meterlens_recommender.ml.features.encoding import TRAIT, encode
from meterlens_recommender.ml.features.feedback import FeedbackMatrix, with_own_feedback
from meterlens_recommender.ml.model import Model
from meterlens_recommender.service.profiles import CustomerProfile, read_profiles
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.data.records import Customer


class CustomerScores(NamedTuple):
    """One customer's estimates for the model's offers, from 0 to 1, at each step."""

    model: Model
    codes: np.ndarray  # their encoded inputs
    answers: np.ndarray  # NaN where they have given none
    from_profile: np.ndarray
    corrected: np.ndarray  # by their answers on other offers
    final: np.ndarray  # and by their feedback on the offer itself
    profile: CustomerProfile


def score_customers(
    platform: Platform, model: Model, customers: Sequence[Customer], feedback: FeedbackMatrix, with_traits: bool
) -> dict[str, CustomerScores]:
    """Score the model's offers for each customer.

    `feedback` has a row for each customer, and its first offers are the model's. Without `with_traits`, traits count as
    unknown, since a score can give away what moved it.
    """
    feedback = feedback.first_offers(len(model.offers))
    profiles = read_profiles(platform, customers, model.sources if with_traits else model.sources - {TRAIT})
    codes = encode(model.columns, [profile.inputs for profile in profiles])
    from_profile = model.estimate(codes)
    corrected = model.corrected(from_profile, feedback.values)
    final = with_own_feedback(corrected, feedback)
    return {
        customer.id: CustomerScores(
            model=model,
            codes=codes[row],
            answers=feedback.values[row],
            from_profile=from_profile[row],
            corrected=corrected[row],
            final=final[row],
            profile=profiles[row],
        )
        for row, customer in enumerate(customers)
    }
