"""The routes of campaigns."""

from typing import Annotated, Literal

from fastapi import Query
from fastapi.responses import StreamingResponse

from meterlens_recommender.campaigns.service import campaigns, planning, results
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.common import Id, Page, Time
from meterlens_shared.schemas.recommender.campaigns import (
    Campaign,
    CampaignChange,
    CampaignMember,
    CampaignPlan,
    CampaignResults,
    Group,
    NewCampaign,
)
from meterlens_shared.web.access import ReadsOffers, UsesPlatform, WritesOffers
from meterlens_shared.web.routing import (
    ALSO_CSV,
    Cursor,
    Limit,
    api_router,
    csv_response,
    page_by_id,
    paged,
    text_cursor,
)

ResultsTo = Annotated[
    Time | None, Query(description="Excluded. By default the campaign's end, or now if that is sooner.")
]

router = api_router("/v1/recommender/campaigns", "Campaigns")


@router.post("", status_code=201)
def create_campaign(caller: WritesOffers, platform: UsesPlatform, request: NewCampaign) -> Campaign:
    """Draw a campaign's groups and keep them. From now until it ends, its controls are not given the offer."""
    return campaigns.create_campaign(platform, request, caller)


@router.post("/plan")
def plan_campaign(caller: WritesOffers, platform: UsesPlatform, request: NewCampaign) -> CampaignPlan:
    """Show a campaign's sizes and the smallest effect that it could detect, and store nothing."""
    return planning.draw_campaign(platform, request, caller).plan


@router.get("")
def list_campaigns(
    caller: ReadsOffers,
    platform: UsesPlatform,
    offer_id: Annotated[Id | None, Query(description="Only this offer's.")] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[Campaign]:
    """List the campaigns, ended ones included."""
    return page_by_id(campaigns.list_campaigns(platform, offer_id, text_cursor(cursor), limit + 1), limit)


@router.get("/{campaign_id}")
def get_campaign(caller: ReadsOffers, platform: UsesPlatform, campaign_id: Id) -> Campaign:
    """Get one campaign, as it was drawn."""
    return campaigns.get_campaign(platform, campaign_id)


@router.put("/{campaign_id}")
def end_campaign(caller: WritesOffers, platform: UsesPlatform, campaign_id: Id, change: CampaignChange) -> Campaign:
    """Set or move the end of a campaign that has not ended."""
    return campaigns.set_end(platform, campaign_id, change.end)


@router.delete("/{campaign_id}", status_code=204)
def delete_campaign(caller: WritesOffers, platform: UsesPlatform, campaign_id: Id) -> None:
    """Delete a campaign with its groups, which frees its controls. Feedback stays."""
    campaigns.delete_campaign(platform, campaign_id)


@router.get("/{campaign_id}/members", response_model=Page[CampaignMember], responses=ALSO_CSV)
def list_campaign_members(
    caller: ReadsOffers,
    platform: UsesPlatform,
    campaign_id: Id,
    group: Annotated[Group | None, Query(description="Only this group. `target` gives the mailing list.")] = None,
    format: Annotated[Literal["json", "csv"], Query(description="CSV has every page.")] = "json",
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[CampaignMember] | StreamingResponse:
    """List the members who have not opted out. A key with `records:read` also gets the targets' contact fields."""
    with_contacts = caller.may("records:read")
    if format == "csv":
        members = campaigns.list_members(platform, campaign_id, group, with_contacts)
        return csv_response("campaign", list(CampaignMember.model_fields), (member.model_dump() for member in members))
    members = campaigns.list_members(platform, campaign_id, group, with_contacts, text_cursor(cursor), limit + 1)
    items, next_cursor = paged(members, limit, lambda member: member.customer_id)
    return Page(items=items, next_cursor=next_cursor)


@router.get("/{campaign_id}/results")
def get_campaign_results(
    caller: ReadsOffers, platform: UsesPlatform, campaign_id: Id, to: ResultsTo = None
) -> CampaignResults:
    """Compare the groups as drawn: take-up, and the energy, money and peak demand saved, with 90% intervals."""
    return results.get_results(platform, campaign_id, to)


@router.post("/{campaign_id}/results", status_code=202)
def measure_campaign(caller: ReadsOffers, platform: UsesPlatform, campaign_id: Id, to: ResultsTo = None) -> Job:
    """Compute the same results in a job, for a campaign that is too large for one request."""
    return results.submit_results(platform, campaign_id, to, caller.key_id)
