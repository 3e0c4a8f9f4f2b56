"""Who holds which IPv4 address, and how IPv6 ranges are chosen and spelt."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

from gcefleet.emulator.errors import ApiError, invalid, ip_space_exhausted
from gcefleet.emulator.links import Link

ULA_IPV6 = IPv6Network("fd20::/20")
# Set aside for documentation (RFC 3849), so a script that connects to an emulated VM reaches nobody.
EXTERNAL_IPV6 = IPv6Network("2001:db8::/32")


class IpPool:
    """A subnetwork's range, or the external one. An IP may be held by an Address and by a VM at once."""

    def __init__(self, name: str, cidr: str) -> None:
        self._name = name
        self._range = IPv4Network(cidr)
        self._cursor = 0
        self._holders: dict[str, dict[str, Link]] = {}

    def widen(self, cidr: IPv4Network) -> None:
        self._range = cidr

    def next_free(self) -> str:
        # The first two and the last two addresses of a range are reserved.
        usable = self._range.num_addresses - 4
        for _ in range(usable):
            ip = str(self._range[2 + self._cursor % usable])
            self._cursor += 1
            if ip not in self._holders:
                return ip
        raise ip_space_exhausted(self._name)

    def skip_held(self) -> None:
        """As if it had handed them out itself, so that one that is freed is not the next to be given."""
        inside = (ip for ip in map(IPv4Address, self._holders) if ip in self._range)
        self._cursor = max((int(ip) - int(self._range[0]) - 1 for ip in inside), default=self._cursor)

    def check_available(self, ip: str, collection: str, field: str) -> None:
        try:
            inside = IPv4Address(ip) in self._range
        except ValueError:
            raise invalid(field, ip, "Must be a valid IPv4 address.") from None
        if not inside and ip not in self._holders:  # A copied external IP lies outside the emulator's range.
            raise invalid(field, ip, f"The IP address is outside the range of '{self._name}'.")
        if holder := self.holder(ip, collection):
            raise ApiError(400, "ipInUseByAnotherResource", f"IP '{ip}' is already being used by '{holder}'.")

    def holder(self, ip: str, collection: str) -> Link | None:
        return self._holders.get(ip, {}).get(collection)

    def held(self) -> list[str]:
        return list(self._holders)

    def hold(self, ip: str, holder: Link) -> None:
        self._holders.setdefault(ip, {})[holder.parent.name] = holder

    def release(self, ip: str, holder: Link) -> None:
        if self.holder(ip, holder.parent.name) == holder:
            del self._holders[ip][holder.parent.name]
            if not self._holders[ip]:
                del self._holders[ip]


def spell_ipv6(address: IPv6Address) -> str:
    """All eight groups, without leading zeros."""
    return ":".join(f"{int(group, 16):x}" for group in address.exploded.split(":"))


def choose_ipv6_block(parent: IPv6Network, length: int, taken: Iterable[str], wanted: str | None, field: str) -> str:
    """A block of `parent` that is not taken: the wanted one, or else the first after the parent's own start."""
    used = {IPv6Network(block, strict=False).network_address for block in taken}
    if wanted is None:
        blocks = (block.network_address for block in parent.subnets(new_prefix=length))
        start = next((start for start in blocks if start not in used and start != parent.network_address), None)
        if start is None:
            raise ip_space_exhausted(parent)
        return f"{spell_ipv6(start)}/{length}"
    try:
        block = IPv6Network(wanted if "/" in wanted else f"{wanted}/{length}")
    except ValueError:
        block = None
    if block is None or "%" in wanted or block.prefixlen != length or not block.subnet_of(parent):
        raise invalid(field, wanted, f"Must be a /{length} range within {parent}.")
    if block.network_address in used:
        raise invalid(field, wanted, "The range is already in use.")
    return f"{spell_ipv6(block.network_address)}/{length}"
