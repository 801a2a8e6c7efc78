"""What the store knows of customers, in the form that the model takes. Contact fields are never part of it."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from meterlens_recommender.ml.features.encoding import ATTRIBUTE, TRAIT, USAGE, Profile, Value, named_inputs
from meterlens_recommender.service.traits import read_traits
from meterlens_recommender.service.usage import Usage, read_usage
from meterlens_shared.consumption.repository import customer_subjects
from meterlens_shared.consumption.spans import Subject
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.data.records import Customer


class CustomerProfile(NamedTuple):
    inputs: Profile
    readings_until_s: int | None
    meter_reads_zero: bool


def attributes_of(customer: Customer) -> dict[str, Value]:
    return customer.attributes | ({"class": customer.customer_class} if customer.customer_class else {})


def read_profiles(
    platform: Platform,
    customers: Sequence[Customer],
    sources: Collection[str],
    subjects: Mapping[str, Subject] | None = None,
) -> list[CustomerProfile]:
    """Gather each customer's attributes, and their usage and traits if those are among `sources`.

    A caller that has read the customers' `subjects` already may pass them.
    """
    ids = [customer.id for customer in customers]
    usage = read_usage(platform, subjects or customer_subjects(platform, ids)) if USAGE in sources else {}
    traits = read_traits(platform, ids) if TRAIT in sources else {}
    profiles = []
    for customer in customers:
        figures, until_s, reads_zero = usage.get(customer.id, Usage({}, None))
        inputs = named_inputs(ATTRIBUTE, attributes_of(customer))
        inputs |= named_inputs(TRAIT, traits.get(customer.id, {}))
        inputs |= named_inputs(USAGE, figures)
        profiles.append(CustomerProfile(inputs, until_s, reads_zero))
    return profiles
