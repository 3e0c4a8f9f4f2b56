"""The `timeouts` block, and the duration syntax that it shares with the provider's arguments."""

import re
from collections.abc import Iterator

from gcefleet.declare import Resource
from gcefleet.values.diagnostics import Diagnostic, error
from gcefleet.values.value import UNKNOWN

KEY = "timeouts"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_SECONDS)})"


def check_duration(text: str) -> str | None:
    return None if re.fullmatch(rf"\+?(?:0|(?:{_TERM})+)", text) else 'must be a duration such as "90s" or "1h30m"'


def seconds(duration: str) -> float:
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_TERM, duration))


def allowed_seconds(resource: Resource, action: str) -> float:
    configured = (resource.raw.get(KEY) or {}).get(action)
    queueing = resource.queueing_seconds() if action == "create" else 0
    return seconds(configured or "") or 60 * resource.timeouts.get(action, 20) + queueing


def validate_timeouts(config: Resource) -> Iterator[Diagnostic]:
    block = config.raw.get(KEY)
    for action, text in block.items() if isinstance(block, dict) else ():
        if text is not None and text is not UNKNOWN and (problem := check_duration(text)):
            yield error("Invalid timeout", f"timeouts.{action} {problem}, not {text!r}.", (KEY, action))
