"""The pinned version's provider block, as each side is to get it."""

import os
from functools import cache
from typing import Any

from gcefleet.client.settings import DEFAULT_UNIVERSE
from gcefleet.client.urls import through_recorder
from gcefleet.provider.config import provider_schema
from gcefleet.standin.fit import Fit
from gcefleet.standin.members import Members, conformed, members_of
from gcefleet.standin.official import Launch
from gcefleet.terraform.plugin import messages

DUMMY_TOKEN = "gcefleet-emulator"

_ENDPOINT, _COMPUTE = "_custom_endpoint", "compute_custom_endpoint"
_ATTRIBUTION = "add_terraform_attribution_label"
_IDENTITY = (
    "credentials",
    "impersonate",
    "token",
    "universe",
    "prefer_",
)  # Parts of the names that a sealed run clears.


def redirected(block: dict[str, Any], members: Members, launch: Launch) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if launch.sealed:
        for name in members:
            if name.endswith(_ENDPOINT):  # The official provider demands a path that ends in a version.
                changes[name] = f"{launch.origin}/{name.removesuffix(_ENDPOINT)}/v1/"
            elif any(part in name for part in _IDENTITY):
                changes[name] = None
        changes["access_token"] = DUMMY_TOKEN
    if launch.endpoint:
        changes[_COMPUTE] = launch.endpoint
    return conformed(block | changes, members)


def recorded(block: dict[str, Any], launch: Launch) -> dict[str, Any]:
    """For the official provider. Ours goes through the recorder by itself, and signs in as for its real endpoint."""
    given = block.get(_COMPUTE) or os.environ.get("GOOGLE_COMPUTE_CUSTOM_ENDPOINT")
    universe = block.get("universe_domain") or DEFAULT_UNIVERSE
    if not (launch.recorder and isinstance(given or universe, str)):  # Not known until apply.
        return block
    endpoint = given or f"https://compute.{universe}/compute/{'beta' if launch.is_beta else 'v1'}/"
    return block | {_COMPUTE: through_recorder(launch.recorder, endpoint)}


def for_us(block: dict[str, Any], launch: Launch) -> dict[str, Any]:
    ours = conformed(block, _our_members())
    if block.get(_ATTRIBUTION) is None and (launch.is_before(6) or _ATTRIBUTION not in block):
        ours[_ATTRIBUTION] = False  # The label became the default in 6.0.
    return ours


def not_honoured(block: dict[str, Any], members: Members) -> list[str]:
    """The arguments in use that would mean something else to us, or nothing."""
    fit = Fit(members, _our_members(), lambda _: False)
    found = (
        (*level.path, name)[0]
        for level, own, _ in fit.walk(block)
        for name in level.unknown
        if own.get(name) not in (None, [], {}, "") and not name.endswith(_ENDPOINT)  # We call no other service.
    )
    return list(dict.fromkeys(found))


@cache
def _our_members() -> Members:
    return members_of(messages.schema(provider_schema()).body)
