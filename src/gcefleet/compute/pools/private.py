"""What a read of a pool leaves for the next plan."""

from gcefleet.model.private import Private


class PoolPrivate(Private):
    protected: list[str] = []  # The members that have deletion protection.
    may_move: bool = False  # A single-zone pool has not had min_size in its zone since it last had no member.
    asked: dict[str, list[int]] = {}  # By the label of an apply that has ended: the numbers in the names it asked for.
