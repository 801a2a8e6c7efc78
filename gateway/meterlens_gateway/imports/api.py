"""The import route."""

from meterlens_shared.web.routing import api_router

router = api_router("/v1/imports", "Imports")
