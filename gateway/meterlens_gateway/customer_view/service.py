"""The customer view: the bill and a section from each of the five services, each under a deadline."""

import asyncio
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from anyio import to_thread
from pydantic import ValidationError

from meterlens_gateway.proxy.upstream import Upstream, wrong_program
from meterlens_gateway.records.service import get_customer
from meterlens_shared.errors import NotFound, Unavailable
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.common import Problem, Summary
from meterlens_shared.schemas.customer_view import CustomerView, CustomerViews
from meterlens_shared.schemas.ebike.alerts import AlertsSummary
from meterlens_shared.schemas.forecast.forecasts import ForecastSummary
from meterlens_shared.schemas.nilm.appliances import AppliancesSummary
from meterlens_shared.schemas.nilm.bills import Bill
from meterlens_shared.schemas.recommender.offers import OffersSummary
from meterlens_shared.schemas.traits import TraitsSummary
from meterlens_shared.schemas.view import status_of
from meterlens_shared.settings import ServiceName

# Each section's service, its route under the customer, and its reply.
SECTIONS: dict[str, tuple[ServiceName, str, type[Summary]]] = {
    "bill": ("nilm", "bill", Bill),
    "traits": ("traits", "summary", TraitsSummary),
    "offers": ("recommender", "summary", OffersSummary),
    "ebike": ("ebike-monitor", "summary", AlertsSummary),
    "appliances": ("nilm", "summary", AppliancesSummary),
    "forecast": ("load-forecast", "summary", ForecastSummary),
}
# These run side by side. Offers come after traits, since they are scored on the inference that traits has just stored.
SEQUENCES = (("traits", "offers"), ("ebike",), ("bill", "appliances"), ("forecast",))
VIEWS_AT_ONCE = 4  # so that a long list does not use up each view's deadline in the services' queues


class Viewer:
    """Makes one request's views. A service that has missed the deadline for one is not waited for in the later ones."""

    def __init__(self, platform: Platform, upstream: Upstream, caller: Caller) -> None:
        self._platform = platform
        self._upstream = upstream
        self._caller = caller
        self._stalled: set[ServiceName] = set()

    async def view(self, customer_id: str) -> CustomerView:
        customer = await to_thread.run_sync(get_customer, self._platform, customer_id)
        sections: dict[str, Any] = {}

        async def ask_in_order(names: tuple[str, ...]) -> None:
            for name in names:
                sections[name] = await self._section(*SECTIONS[name], customer_id)

        await asyncio.gather(*map(ask_in_order, SEQUENCES))
        return CustomerView(customer=customer, synthetic=self._platform.settings.synthetic_data, **sections)

    async def views(self, customer_ids: Sequence[str]) -> CustomerViews:
        slots = asyncio.Semaphore(VIEWS_AT_ONCE)

        async def view_or_none(customer_id: str) -> CustomerView | None:
            async with slots:
                try:
                    return await self.view(customer_id)
                except NotFound:
                    return None

        views = await asyncio.gather(*map(view_or_none, customer_ids))
        unknown = [customer_id for customer_id, view in zip(customer_ids, views, strict=True) if view is None]
        return CustomerViews(items=[view for view in views if view], not_found=unknown)

    async def _section(
        self, service: ServiceName, route: str, schema: type[Summary], customer_id: str
    ) -> dict[str, Any]:
        """Ask a service for its summary, and return the fields of its `Section`."""
        deadline_s = self._platform.settings.view_deadline_s
        target = f"/v1/{service}/customers/{quote(customer_id, safe='')}/{route}"
        try:
            async with asyncio.timeout(0 if service in self._stalled else deadline_s):
                status, body = await self._upstream.get(service, target, self._caller)
            if status != 200:
                problem = Problem.model_validate_json(body)
                return _without_data(status_of(problem.code, "unavailable"), problem.detail)
            # During a rolling upgrade, a service can have fields that this gateway does not know yet.
            summary = schema.model_validate_json(body, extra="ignore")
        except TimeoutError:
            self._stalled.add(service)
            return _without_data("unavailable", f"{service} did not answer within {deadline_s:g} s.")
        except Unavailable as error:
            return _without_data("unavailable", str(error))
        except ValidationError:
            return _without_data("unavailable", str(wrong_program(service)))
        return {"status": "ok", "detail": None, "stale": summary.stale, "data": summary}


def _without_data(status: str, detail: str) -> dict[str, Any]:
    return {"status": status, "detail": detail, "stale": False, "data": None}
