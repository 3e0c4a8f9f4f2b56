"""Who holds which IPv4 address."""

from ipaddress import IPv4Address, IPv4Network

from gcefleet.emulator.errors import ApiError, invalid
from gcefleet.emulator.links import Link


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
        raise ApiError(400, "ipSpaceExhausted", f"IP space of '{self._name}' is exhausted.")

    def check_available(self, ip: str, collection: str, field: str) -> None:
        try:
            inside = IPv4Address(ip) in self._range
        except ValueError:
            raise invalid(field, ip, "Must be a valid IPv4 address.") from None
        if not inside:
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
