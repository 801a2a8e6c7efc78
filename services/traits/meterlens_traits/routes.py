"""The traits service's routes."""

from fastapi.responses import StreamingResponse

from meterlens_shared.jobs.training import submit_training
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.audience import Audience
from meterlens_shared.schemas.common import Id, Page
from meterlens_shared.schemas.traits import (
    NamedRule,
    RuleRequest,
    TraitRelations,
    Traits,
    TraitsSummary,
    TraitsTrainRequest,
)
from meterlens_shared.web.access import ReadsTraits, UsesPlatform, WritesModels
from meterlens_shared.web.audience import AsksAudience, audience_reply
from meterlens_shared.web.routing import ALSO_CSV, api_router
from meterlens_traits.service import audiences, catalogue, summaries

router = api_router("/v1/traits", "Traits")


@router.get("/customers/{customer_id}")
def get_customer_traits(caller: ReadsTraits, platform: UsesPlatform, customer_id: Id) -> TraitsSummary:
    """Get each trait's probability for a household, with where it comes from and the main reasons."""
    return summaries.get_summary(platform, customer_id)


@router.get("/customers/{customer_id}/summary")
def get_traits_summary(caller: ReadsTraits, platform: UsesPlatform, customer_id: Id) -> TraitsSummary:
    """Get the traits section of the customer view."""
    return summaries.get_summary(platform, customer_id)


@router.get("/catalogue")
def list_traits(caller: ReadsTraits, platform: UsesPlatform) -> Traits:
    """List the live model's traits, with their rules, and how well the readings predict each."""
    return catalogue.list_traits(platform)


@router.get("/catalogue/{trait}/audience", response_model=Audience, responses=ALSO_CSV)
def get_trait_audience(
    caller: ReadsTraits, platform: UsesPlatform, trait: Id, query: AsksAudience
) -> Audience | StreamingResponse:
    """Rank the households most likely to have a trait, with the lift measured on validation data."""
    return audience_reply(platform, audiences.get_source(platform, trait, query, caller), query)


@router.get("/relations")
def get_trait_relations(caller: ReadsTraits, platform: UsesPlatform) -> TraitRelations:
    """Show how the predictable traits relate to each other, as the live model has learnt it."""
    return catalogue.get_relations(platform)


@router.get("/rules")
def list_trait_rules(caller: ReadsTraits, platform: UsesPlatform) -> Page[NamedRule]:
    """List the stated rules, in one page. A yes/no question needs none."""
    return Page(items=catalogue.list_rules(platform))


@router.put("/rules/{trait}")
def put_trait_rule(caller: WritesModels, platform: UsesPlatform, trait: Id, rule: RuleRequest) -> NamedRule:
    """Make a trait of a question whose answers are numbers or categories, from the next training on."""
    return catalogue.put_rule(platform, trait, rule)


@router.delete("/rules/{trait}", status_code=204)
def delete_trait_rule(caller: WritesModels, platform: UsesPlatform, trait: Id) -> None:
    """Delete a rule. Models that were trained with it keep it."""
    catalogue.delete_rule(platform, trait)


@router.post("/train", status_code=202)
def train_traits(caller: WritesModels, platform: UsesPlatform, request: TraitsTrainRequest | None = None) -> Job:
    """Learn the traits from the households that answered the survey."""
    return submit_training(platform, caller, "traits", request or TraitsTrainRequest())
