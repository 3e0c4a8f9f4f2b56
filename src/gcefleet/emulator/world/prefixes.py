"""IPv6 ranges, spelt as the service spells them."""

from collections.abc import Iterable
from ipaddress import IPv6Address, IPv6Network

from gcefleet.emulator.errors import ApiError, invalid

ULA = IPv6Network("fd20::/20")
# Set aside for documentation (RFC 3849), so a script that connects to an emulated VM reaches nobody.
EXTERNAL = IPv6Network("2001:db8::/32")


def spell(address: IPv6Address) -> str:
    """All eight groups, without leading zeros."""
    return ":".join(f"{int(group, 16):x}" for group in address.exploded.split(":"))


def choose(parent: IPv6Network, length: int, taken: Iterable[str], wanted: str | None, field: str) -> str:
    """A block of `parent` that is not taken: the wanted one, or else the first after the parent's own start."""
    used = {IPv6Network(block, strict=False).network_address for block in taken}
    if wanted is None:
        blocks = (block.network_address for block in parent.subnets(new_prefix=length))
        start = next((start for start in blocks if start not in used and start != parent.network_address), None)
        if start is None:
            raise ApiError(400, "ipSpaceExhausted", f"IP space of '{parent}' is exhausted.")
        return f"{spell(start)}/{length}"
    try:
        block = IPv6Network(wanted if "/" in wanted else f"{wanted}/{length}")
    except ValueError:
        block = None
    if block is None or "%" in wanted or block.prefixlen != length or not block.subnet_of(parent):
        raise invalid(field, wanted, f"Must be a /{length} range within {parent}.")
    if block.network_address in used:
        raise invalid(field, wanted, "The range is already in use.")
    return f"{spell(block.network_address)}/{length}"
