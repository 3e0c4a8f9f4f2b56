"""IP ranges in CIDR notation."""

import ipaddress
from typing import Any

from gcefleet.declare.codec import Alike


def _parse(text: Any) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(text, strict=False) if isinstance(text, str) and "/" in text else None
    except ValueError:
        return None


SAME_RANGE = Alike(lambda old, new: _parse(old) is not None and _parse(old) == _parse(new))


def check_range(text: str) -> str | None:
    return None if _parse(text) else 'must be a range such as "10.2.0.0/16"'


def loses_addresses(old: Any, new: Any) -> bool:
    """False while either is unknown."""
    before, after = _parse(old), _parse(new)
    if before is None or after is None:
        return False
    return before.network_address not in after or before.broadcast_address not in after
