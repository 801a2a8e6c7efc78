"""Campaigns and their members."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, Row, Select, bindparam, delete, exists, insert, or_, select, update

from meterlens_recommender.repository.customers import IS_PROFILED
from meterlens_shared.clock import now
from meterlens_shared.errors import NotFound
from meterlens_shared.schemas.recommender.campaigns import Campaign, Group
from meterlens_shared.store.database import batches
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.tables.base import UtcTime
from meterlens_shared.store.tables.campaigns import campaign_members, campaigns
from meterlens_shared.store.tables.records import customers, meters, tenures

CONTACT_FIELDS = ("name", "address", "phone", "email")
_MEMBERS = (
    select(*campaign_members.c["customer_id", "group", "start"])
    .join(customers)
    .order_by(campaign_members.c.customer_id)
)
_NOW = bindparam("now", callable_=now, type_=UtcTime)
_HELD_BACK = (
    select(campaign_members.c.customer_id)
    .join(campaigns)
    .where(campaign_members.c.group == "control", campaigns.c.end.is_(None) | (campaigns.c.end > _NOW))
)
_WITHHELD = _HELD_BACK.add_columns(campaigns.c.offer_id).where(campaign_members.c.customer_id.in_(bindparam("ids")))


class Member(NamedTuple):
    customer_id: str
    group: Group
    start: datetime
    opted_out: bool = False


def add_campaign(connection: Connection, campaign: Campaign, members: Iterable[Member]) -> None:
    connection.execute(insert(campaigns), campaign.model_dump())
    rows = [
        {"campaign_id": campaign.id, "customer_id": one.customer_id, "group": one.group, "start": one.start}
        for one in members
    ]
    connection.execute(insert(campaign_members), rows)


def get_campaign(connection: Connection, campaign_id: str) -> Campaign:
    if (row := connection.execute(select(campaigns).filter_by(id=campaign_id)).first()) is None:
        raise NotFound(f"There is no campaign {campaign_id!r}. GET /v1/recommender/campaigns lists them.")
    return Campaign(**row._mapping)


def list_campaigns(connection: Connection, offer_id: str | None, after: str, limit: int) -> list[Campaign]:
    query = select(campaigns).where(campaigns.c.id > after).order_by(campaigns.c.id).limit(limit)
    rows = connection.execute(query if offer_id is None else query.filter_by(offer_id=offer_id))
    return [Campaign(**row._mapping) for row in rows]


def set_end(connection: Connection, campaign_id: str, end: datetime) -> None:
    connection.execute(update(campaigns).filter_by(id=campaign_id).values(end=end))


def delete_campaign(connection: Connection, campaign_id: str) -> None:
    connection.execute(delete(campaigns).filter_by(id=campaign_id))


def all_members(connection: Connection, campaign_id: str) -> list[Member]:
    """Read the members who have not been erased, in order of id."""
    query = _MEMBERS.add_columns(customers.c.opted_out).where(campaign_members.c.campaign_id == campaign_id)
    return [Member(*row) for row in connection.execute(query)]


def list_members(
    connection: Connection, campaign: Campaign, group: Group | None, after: str, limit: int
) -> Sequence[Row]:
    """Read a page of the members who have not opted out, with their contact fields and whether they are held back."""
    is_held_back = customers.c.id.in_(_held_back_from(campaign.offer_id).correlate(None))
    query = _MEMBERS.add_columns(*customers.c[CONTACT_FIELDS], is_held_back.label("is_held_back"))
    query = query.where(
        campaign_members.c.campaign_id == campaign.id, campaign_members.c.customer_id > after, IS_PROFILED
    )
    if group:
        query = query.where(campaign_members.c.group == group)
    return connection.execute(query.limit(limit)).all()


def held_back_ids(connection: Connection, offer_id: str) -> set[str]:
    """Find the controls of this offer's campaigns that have not ended."""
    return set(connection.scalars(_held_back_from(offer_id)))


def withheld_offers(connection: Connection, customer_ids: Sequence[str]) -> dict[str, set[str]]:
    """Find the offers that each of these customers must not get, as the control of a campaign that has not ended."""
    withheld = defaultdict(set)
    for ids in batches(customer_ids):
        for customer_id, offer_id in fetch(connection, _WITHHELD, ids=ids):
            withheld[customer_id].add(offer_id)
    return withheld


def profiled_ids_at_sites(connection: Connection, site_ids: Collection[str | None]) -> Sequence[str]:
    """List the customers who have had a meter at one of these sites. None stands for meters without a site."""
    is_there = or_(
        *(meters.c.site_id == site_id for site_id in site_ids if site_id is None), meters.c.site_id.in_(site_ids)
    )
    has_meter = exists().where(tenures.c.customer_id == customers.c.id, tenures.c.meter_id == meters.c.id, is_there)
    return connection.scalars(select(customers.c.id).where(IS_PROFILED, has_meter)).all()


def target_ids(connection: Connection, offer_id: str) -> set[str]:
    """Find the targets of all this offer's campaigns."""
    query = select(campaign_members.c.customer_id).join(campaigns)
    return set(connection.scalars(query.where(campaigns.c.offer_id == offer_id, campaign_members.c.group == "target")))


def offers_sent(connection: Connection, customer_ids: Sequence[str]) -> Sequence[Row]:
    """Read a batch of customers' ids, each with an offer of which they are a drawn target, once that has started."""
    query = select(campaign_members.c.customer_id, campaigns.c.offer_id).join(campaigns)
    is_sent = (
        (campaigns.c.design == "randomised") & (campaigns.c.start <= now()) & (campaign_members.c.group == "target")
    )
    return connection.execute(query.where(is_sent, campaign_members.c.customer_id.in_(customer_ids))).all()


def _held_back_from(offer_id: str) -> Select:
    return _HELD_BACK.where(campaigns.c.offer_id == offer_id)
