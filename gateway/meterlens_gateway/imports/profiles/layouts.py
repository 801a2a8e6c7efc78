"""Holds a file's columns against those of its profile."""

from collections.abc import Mapping, Sequence
from typing import Any

from meterlens_gateway.imports.readers.refusals import listed, quoted
from meterlens_shared.errors import InvalidInput
from meterlens_shared.schemas.data.imports import Interpretation, Layout

PROFILE = "profile"  # among a job's parameters: its profile, as it was when the file was sent


class ProfileMismatch(InvalidInput):
    code = "profile_mismatch"


def layout_of(part: Interpretation) -> Layout:
    return part.layout or Layout(columns=[part.format], fingerprint=part.format)


def require_profile_layouts(params: Mapping[str, Any], parts: Sequence[Interpretation]) -> None:
    """Refuse a file that was sent with a profile, if any of its tables has other columns."""
    if PROFILE not in params:
        return
    known = [Layout.model_validate(layout) for layout in params[PROFILE]["layouts"]]
    for part in parts:
        found = layout_of(part)
        if all(found.fingerprint != layout.fingerprint for layout in known):
            nearest = max(known, key=lambda layout: len(set(layout.columns) & set(found.columns)))
            raise ProfileMismatch(
                f"The columns of {quoted(part.part) if part.part else 'the file'} are not those of profile "
                f"{quoted(params[PROFILE]['name'])}: {_describe_difference(nearest, found)}. Nothing was stored. "
                "Check a dry run without the profile, and save the profile again from that."
            )


def _describe_difference(known: Layout, found: Layout) -> str:
    new = [name for name in found.columns if name not in known.columns]
    missing = [name for name in known.columns if name not in found.columns]
    faults = [f"{wording} {listed(names)}" for wording, names in (("it has", new), ("it lacks", missing)) if names]
    return ", and ".join(faults) or "they come in another order or number"
