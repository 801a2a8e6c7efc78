"""The app factory for the gateway and the five services."""

import asyncio
import contextlib
import hmac
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from functools import lru_cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import SecretStr
from starlette.middleware import Middleware

from meterlens_shared.errors import InvalidInput, MeterlensError, Unauthenticated
from meterlens_shared.installation import IDENTITY_PATH, find_installation_id
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Models
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.web.access import CALLER_HEADER, SECRET_HEADER
from meterlens_shared.web.body_limits import DEFAULT_BODY_BYTES, BodyLimitProblems, refuse_large_body
from meterlens_shared.web.envelope import Authenticate, Envelope, Headers
from meterlens_shared.web.problems import install_problem_handlers
from meterlens_shared.web.query_names import refuse_unknown_parameters

# Runs for as long as the process does, and is cancelled at its end.
Background = Callable[[Platform], Coroutine[Any, Any, None]]
Lifespan = Callable[[FastAPI], contextlib.AbstractAsyncContextManager[None]]

_parse_caller = lru_cache(maxsize=4096)(Caller.model_validate_json)


def _matches_secret(given: bytes, secret: SecretStr | None) -> bool:
    return secret is not None and hmac.compare_digest(given, secret.get_secret_value().encode())


def bearer_token(headers: Headers) -> bytes:
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    return token.strip() if scheme.lower() == b"bearer" else b""


def base_app(
    part: str,
    platform: Platform,
    routers: Sequence[APIRouter],
    authenticate: Authenticate,
    lifespan: Lifespan,
    middleware: Sequence[Middleware] = (),
) -> FastAPI:
    """Build an app with what every part has: the envelope, problems for errors, body limits, health and metrics."""
    if platform.settings.internal_secret is None:
        raise InvalidInput("METERLENS_INTERNAL_SECRET is not set. Give the gateway and every service the same one.")
    envelope = Middleware(Envelope, part, authenticate, platform.settings.max_requests_in_flight)
    app = FastAPI(
        title="Meterlens",
        version=version("meterlens"),
        lifespan=lifespan,
        middleware=[envelope, *middleware, Middleware(BodyLimitProblems)],
        openapi_url=None,
        redirect_slashes=False,
        separate_input_output_schemas=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.platform = platform
    install_problem_handlers(app)
    for router in routers:
        checks = [Depends(refuse_large_body), Depends(refuse_unknown_parameters)]
        app.include_router(router, dependencies=checks, max_body_size=DEFAULT_BODY_BYTES)

    @app.get("/healthz", include_in_schema=False)
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    def metrics(request: Request) -> Response:
        token = bearer_token(dict(request.scope["headers"]))
        if not _matches_secret(token, platform.settings.metrics_token):
            raise Unauthenticated("Metrics need `Authorization: Bearer` with the METERLENS_METRICS_TOKEN that is set.")
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return app


@contextlib.asynccontextmanager
async def running(platform: Platform, background: Sequence[Background]) -> AsyncIterator[None]:
    """Run the background loops for as long as the block lasts."""
    tasks = [asyncio.create_task(loop(platform)) for loop in background]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def service_app(
    platform: Platform,
    models: Models[Any],
    routers: Sequence[APIRouter],
    *,
    background: Sequence[Background] = (),
) -> FastAPI:
    """Build a service's app, which answers only the gateway."""

    async def from_gateway(path: str, headers: Headers) -> Caller | None:
        if path in ("/healthz", "/metrics"):
            return None
        caller = headers.get(CALLER_HEADER.encode())
        secret = headers.get(SECRET_HEADER.encode(), b"")
        if not caller or not _matches_secret(secret, platform.settings.internal_secret):
            raise Unauthenticated(f"{models.service} answers only the gateway. Send the request there.")
        return _parse_caller(caller)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        models.enter_shipped(platform.registry)
        # Opened now, so that the first request does not wait. If it cannot be, the requests that need it say why.
        with contextlib.suppress(MeterlensError):
            models.live(platform)
        async with running(platform, background):
            yield

    app = base_app(models.service, platform, routers, from_gateway, lifespan)
    app.add_api_route("/openapi.json", app.openapi, include_in_schema=False)

    @app.get(IDENTITY_PATH, include_in_schema=False)
    def identity() -> dict[str, str]:
        return {"service": models.service, "installation_id": find_installation_id(platform)}

    return app
