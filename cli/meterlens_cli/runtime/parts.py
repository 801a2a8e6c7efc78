"""Where each part's code is. It is imported only by the process that runs it."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from meterlens_shared.jobs.runner import Handler
    from meterlens_shared.platform import Platform

PACKAGES = {
    "traits": "meterlens_traits",
    "recommender": "meterlens_recommender",
    "ebike-monitor": "meterlens_ebike",
    "nilm": "meterlens_nilm",
    "load-forecast": "meterlens_forecast",
}


def find_app_factory(part: str) -> Callable[["Platform"], "FastAPI"]:
    module = "meterlens_gateway.app" if part == "gateway" else f"{PACKAGES[part]}.app"
    factory: Callable[[Platform], FastAPI] = importlib.import_module(module).create_app
    return factory


def find_handler(service: str, kind: str) -> "Handler":
    package = "meterlens_gateway" if service == "gateway" else PACKAGES[service]
    handler: Handler = importlib.import_module(f"{package}.tasks").JOBS[kind]
    return handler
