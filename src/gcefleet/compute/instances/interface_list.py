"""Which network interface is which, in a list where dynamic ones come and go."""

from collections.abc import Sequence
from itertools import product
from typing import Any, TypeVar

from gcefleet.compute.links import name_of
from gcefleet.compute.properties import NetworkInterface
from gcefleet.model import Field, Many
from gcefleet.terraform.values import UNKNOWN, is_known

N = TypeVar("N", bound=NetworkInterface)

_VLAN, _PARENT = NetworkInterface.vlan, NetworkInterface.parent_nic_name


def names_of(nics: Sequence[NetworkInterface], *, by_position: bool = False) -> list[str]:
    """As Google has named them, or will. A new dynamic interface belongs to the ordinary one before it."""
    names, ordinary = [], -1
    for nic in nics:
        if vlan := nic[_VLAN]:
            parent = (not by_position and _parent(nic)) or f"nic{ordinary}"
            names.append(f"{parent}.{'?' if vlan is UNKNOWN else vlan}")
        else:
            ordinary += 1
            names.append(f"nic{ordinary}")
    return names


def _parent(nic: NetworkInterface) -> str:
    return parent if isinstance(parent := nic[_PARENT], str) else ""


def _shares_network(one: NetworkInterface, other: NetworkInterface) -> bool:
    pairs = ((one[field], other[field]) for field in (NetworkInterface.subnetwork, NetworkInterface.network))
    return next(
        (name_of(ours) == name_of(theirs) for ours, theirs in pairs if ours and theirs and is_known([ours, theirs])),
        False,
    )


class InterfaceList(Many[N]):
    """An ordinary interface is known by its place among the ordinary ones, a dynamic one by its parent and VLAN."""

    def pair(self, items: Sequence[N], others: Sequence[N]) -> list[int | None]:
        is_ambiguous = len(set(names_of(others, by_position=True))) < len(others)
        if len(items) == len(others) and not is_ambiguous and all(map(self._may_be, items, others)):
            return list(range(len(items)))
        found: list[int | None] = [None] * len(items)
        # Google may list a dynamic interface after another than its parent, and a configuration may follow that.
        # Two with one VLAN may then have the same name, and only their networks tell them apart.
        for by_network, by_position in product((True, False) if is_ambiguous else (False,), (False, True)):
            theirs = names_of(others, by_position=by_position)
            for position, name in enumerate(names_of(items, by_position=by_position)):
                for index, other in enumerate(others):
                    is_free = found[position] is None and index not in found
                    is_alike = self._may_be(items[position], other) and theirs[index] == name
                    if is_free and is_alike and (not by_network or _shares_network(items[position], other)):
                        found[position] = index
        for position, item in enumerate(items):
            if item[_VLAN] is UNKNOWN:  # It is taken to be one that would otherwise go.
                found[position] = next((at for at, each in enumerate(others) if each[_VLAN] and at not in found), None)
        return found

    def is_lone_pair(self, new: Sequence[Any], old: Any) -> bool:
        return super().is_lone_pair(new, old) and not (new[0].get(_VLAN.name) or old[0].get(_VLAN.name))

    def counterparts(self, items: Sequence[N], others: Sequence[N]) -> list[int | None]:
        return self.pair(items, others)

    def line_up(self, olds: Sequence[N], news: Sequence[tuple[int, N]]) -> list[tuple[N, int, N]] | None:
        """A dynamic interface that comes or goes differs in its `vlan` alone."""
        found, lined = self.pair([new for _, new in news], olds), []
        for (index, new), at in zip(news, found, strict=True):
            if at is None and not new[_VLAN]:
                return None
            lined.append((self.block(), index, self._only(_VLAN, new)) if at is None else (olds[at], index, new))
        for at, old in enumerate(olds):
            if at not in found:
                if not old[_VLAN]:
                    return None
                lined.append((self._only(_VLAN, old), at, self.block()))
        if len(lined) == len(olds) == len(news):  # A new order needs no call, but references go by position.
            name = NetworkInterface.name
            moved = ((olds[to], *news[to]) for to, at in enumerate(found) if at != to)
            lined += [(self._only(name, old), index, self._only(name, new)) for old, index, new in moved]
        return lined

    def _only(self, field: Field[Any], nic: N) -> N:
        return self.block(self.block().raw | {field.name: nic[field]})

    def _may_be(self, item: N, other: N) -> bool:
        vlan = item[_VLAN]
        if vlan is UNKNOWN or (vlan is None and self.block.vlan.computed):  # A VM from a template keeps what is unset.
            return True
        parents = {_parent(item), _parent(other)} - {""}
        return (vlan or 0) == (other[_VLAN] or 0) and len(parents) < 2
