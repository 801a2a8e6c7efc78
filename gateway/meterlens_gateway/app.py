"""Builds the gateway's app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI
from starlette.middleware import Middleware

from meterlens_gateway.admin import routes as admin
from meterlens_gateway.console import routes as console
from meterlens_gateway.customer_view import routes as customer_view
from meterlens_gateway.fleet import routes as fleet
from meterlens_gateway.fleet.tasks import delete_ended_shards, start_due_tasks
from meterlens_gateway.imports import routes as imports
from meterlens_gateway.imports.profiles import routes as import_profiles
from meterlens_gateway.imports.undo.tasks import expire_changes
from meterlens_gateway.middleware.audit import Audit
from meterlens_gateway.middleware.idempotency import Idempotency, delete_expired_requests
from meterlens_gateway.privacy import routes as privacy
from meterlens_gateway.privacy.service import empty_logs
from meterlens_gateway.privacy.tasks import PowerRetention, delete_abandoned_files, expire_receipts
from meterlens_gateway.proxy import routes as proxy
from meterlens_gateway.proxy.forwarding import Proxy
from meterlens_gateway.records import routes as records
from meterlens_gateway.sign_in import routes as sign_in
from meterlens_gateway.sources import routes as sources
from meterlens_gateway.sources.alarms import routes as source_alarms
from meterlens_gateway.sources.alarms.sender import send_messages
from meterlens_gateway.sources.tasks import measure_sources, tend_sources, tidy_sources
from meterlens_gateway.state import GatewayState
from meterlens_gateway.status import routes as status
from meterlens_gateway.status.tasks import measure_jobs, measure_readings
from meterlens_shared.platform import Platform
from meterlens_shared.settings import Settings
from meterlens_shared.web.app import Background, base_app, running
from meterlens_shared.web.periodic import every


def create_app(platform: Platform) -> FastAPI:
    gateway = GatewayState(platform)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with gateway.upstream, running(platform, _chores(gateway, platform.settings)):
            yield
        gateway.audit_trail.flush()

    middleware = [
        Middleware(Audit, gateway.audit_trail),
        Middleware(Idempotency, platform),
        Middleware(Proxy, gateway.upstream),
    ]
    app = base_app("gateway", platform, _routers(platform.settings), gateway.authenticator, lifespan, middleware)
    gateway.attach_to(app)
    return app


def _routers(settings: Settings) -> list[APIRouter]:
    uploads = APIRouter()
    uploads.include_router(imports.router, max_body_size=settings.max_upload_bytes)
    folders = (customer_view, records, import_profiles, privacy, status, fleet, admin, sign_in, proxy, console)
    return [*(folder.router for folder in (sources, source_alarms, *folders)), uploads]


def _chores(gateway: GatewayState, settings: Settings) -> list[Background]:
    chores = [
        every(0.5, lambda _: gateway.audit_trail.flush()),
        every(2, lambda platform: platform.jobs.announce_overdue()),
        every(2, send_messages),
        every(5, tend_sources),
        every(10, start_due_tasks),
        every(10, PowerRetention()),
        every(60, delete_abandoned_files),
        every(60, delete_ended_shards),
        every(60, expire_changes),
        every(600, expire_receipts),
        every(600, tidy_sources),
        every(600, empty_logs),
        every(3600, delete_expired_requests),
    ]
    if settings.metrics_token:
        chores += [every(15, measure_jobs), every(15, measure_sources), every(300, measure_readings)]
    return chores
