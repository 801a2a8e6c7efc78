"""The route for similar homes."""

from typing import Annotated

from fastapi import Query

from meterlens_nilm.similar_homes import service
from meterlens_shared.schemas.common import Id
from meterlens_shared.schemas.nilm.bills import SimilarHomes
from meterlens_shared.web.access import ReadsAppliances, UsesPlatform
from meterlens_shared.web.routing import api_router

router = api_router("/v1/nilm", "Bills")

Month = Annotated[
    str | None,
    Query(
        pattern=r"^2[01][0-9]{2}-(0[1-9]|1[0-2])$",
        description="A local month, as YYYY-MM. By default, the last whole one that the customer's readings reach.",
    ),
]


@router.get("/customers/{customer_id}/similar-homes")
def get_similar_homes(_: ReadsAppliances, platform: UsesPlatform, customer_id: Id, month: Month = None) -> SimilarHomes:
    """Get where a household's month stands among at least 20 similar homes at its site."""
    return service.compare_with_similar(platform, customer_id, month)
