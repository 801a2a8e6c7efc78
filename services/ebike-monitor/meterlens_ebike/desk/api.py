"""The desk's routes and background loops."""

from fastapi import APIRouter

from meterlens_ebike.desk import silence
from meterlens_shared.web.app import Background
from meterlens_shared.web.periodic import every

ROUTERS: list[APIRouter] = []
BACKGROUND: list[Background] = [every(2, silence.sweep)]
