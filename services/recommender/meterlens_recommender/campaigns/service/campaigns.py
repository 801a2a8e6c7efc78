"""Keeps campaigns, and lists their members."""

import secrets
from datetime import datetime

from meterlens_recommender.campaigns import repository
from meterlens_recommender.campaigns.service.planning import draw_campaign, require_period
from meterlens_recommender.repository.customers import unknown_customer_ids
from meterlens_recommender.repository.offers import get_offer, lock_offer
from meterlens_recommender.repository.results import remove_offer_from_runs
from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.recommender.campaigns import MAX_MEMBERS, Campaign, CampaignMember, Group, NewCampaign


def create_campaign(platform: Platform, request: NewCampaign, caller: Caller) -> Campaign:
    plan, members = draw_campaign(platform, request, caller)
    campaign = Campaign(**plan.model_dump(), id=f"campaign_{secrets.token_hex(8)}", created_at=now())
    ids = [member.customer_id for member in members]
    with platform.records.write() as connection:
        is_offered = lock_offer(connection, campaign.offer_id) is not None
        held_back = repository.held_back_ids(connection, campaign.offer_id)
        is_overtaken = any(one.customer_id in held_back for one in members if one.group != "comparison")
        if is_overtaken or not is_offered or unknown_customer_ids(connection, ids):
            raise Conflict("The offer or its customers changed while the groups were drawn. Send the request again.")
        repository.add_campaign(connection, campaign, members)
        if not _has_ended(campaign):
            control_ids = [member.customer_id for member in members if member.group == "control"]
            remove_offer_from_runs(connection, campaign.offer_id, control_ids)
    return campaign


def get_campaign(platform: Platform, campaign_id: str) -> Campaign:
    with platform.records.read() as connection:
        return repository.get_campaign(connection, campaign_id)


def list_campaigns(platform: Platform, offer_id: str | None, after: str, limit: int) -> list[Campaign]:
    with platform.records.read() as connection:
        return repository.list_campaigns(connection, offer_id, after, limit)


def set_end(platform: Platform, campaign_id: str, end: datetime) -> Campaign:
    with platform.records.write() as connection:
        campaign = repository.get_campaign(connection, campaign_id)
        if _has_ended(campaign) and end != campaign.end:
            raise Conflict("This campaign has ended, and its controls may have had the offer since. Make a new one.")
        require_period(campaign.start, end)
        repository.set_end(connection, campaign_id, end)
        return repository.get_campaign(connection, campaign_id)


def delete_campaign(platform: Platform, campaign_id: str) -> None:
    with platform.records.write() as connection:
        repository.get_campaign(connection, campaign_id)
        repository.delete_campaign(connection, campaign_id)


def list_members(
    platform: Platform,
    campaign_id: str,
    group: Group | None,
    with_contacts: bool,
    after: str = "",
    limit: int = MAX_MEMBERS,
) -> list[CampaignMember]:
    """List members in order of id. Only targets get contact fields, so that the whole file can be mailed safely."""
    with platform.records.read() as connection:
        campaign = repository.get_campaign(connection, campaign_id)
        offer = get_offer(connection, campaign.offer_id)
        rows = repository.list_members(connection, campaign, group, after, limit)
    members = []
    for row in rows:
        may_contact = with_contacts and row.group == "target" and not row.is_held_back
        fields = ("customer_id", "group", "start", *(repository.CONTACT_FIELDS if may_contact else ()))
        members.append(
            CampaignMember(offer_id=offer.id, offer=offer.name, **{name: row._mapping[name] for name in fields})
        )
    return members


def _has_ended(campaign: Campaign) -> bool:
    return campaign.end is not None and campaign.end <= now()
