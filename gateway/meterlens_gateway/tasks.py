"""The gateway's kinds of job."""

from meterlens_gateway.imports import tasks as imports
from meterlens_gateway.sources import tasks as sources

JOBS = {**imports.JOBS, **sources.JOBS}
