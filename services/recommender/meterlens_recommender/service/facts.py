"""What a customer's offers rest on, but for their readings and traits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from meterlens_recommender.ml.features.feedback import Event, Rating
from meterlens_recommender.repository.offers import all_offers
from meterlens_recommender.service.eligibility import open_offers
from meterlens_recommender.service.feedback import current_feedback
from meterlens_recommender.service.profiles import attributes_of
from meterlens_shared.consumption.repository import customer_subjects
from meterlens_shared.consumption.spans import Subject
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.data.records import Customer
from meterlens_shared.schemas.recommender.offers import Offer


@dataclass(frozen=True)
class Catalogue:
    offers: Mapping[str, Offer]

    @cached_property
    def version(self) -> str:
        return fingerprint(self.offers)


class CustomerFacts(NamedTuple):
    customer: Customer
    catalogue: Catalogue  # the same for all who were read together
    open_ids: set[str]  # of the offers that they may be given
    subject: Subject
    ratings: list[Rating]
    events: list[Event]

    @property
    def version(self) -> str:
        feedback = [one[1:] for one in (*sorted(self.ratings), *sorted(self.events))]
        attributes = attributes_of(self.customer)
        return fingerprint(self.catalogue.version, sorted(self.open_ids), attributes, self.subject.version, feedback)


def read_customer_facts(platform: Platform, customers: Sequence[Customer]) -> list[CustomerFacts]:
    ids = [customer.id for customer in customers]
    with platform.records.read() as connection:
        catalogue = Catalogue(all_offers(connection))
    allowed = open_offers(platform, ids, catalogue.offers.values())
    subjects = customer_subjects(platform, ids)
    facts = {one.id: CustomerFacts(one, catalogue, allowed[one.id], subjects[one.id], [], []) for one in customers}
    ratings, events = current_feedback(platform, ids)
    for rating in ratings:
        facts[rating.customer_id].ratings.append(rating)
    for event in events:
        facts[event.customer_id].events.append(event)
    return list(facts.values())
