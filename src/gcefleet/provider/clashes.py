"""Things that two resources of one plan cannot both do to one name."""

from collections import defaultdict

from gcefleet.terraform.values import Diagnostic, error

_MOVED = "If it only has a new address, add a `moved` block."
WOULD_FAIL = "The replacement would fail"
_CLASHES = (
    (("destroyed", "needed"), WOULD_FAIL, "A replacement needs {}, which this plan destroys or renames."),
    (("kept", "taken"), WOULD_FAIL, "A replacement would get the name of {}, which another resource keeps."),
    (
        ("destroyed", "created"),
        "A resource moves to another address",
        f"One resource destroys {{}} and another creates it, in no fixed order. {_MOVED} For a new one, destroy the "
        "old one first.",
    ),
    (
        ("abandoned", "created"),
        "A resource moves to another address",
        f"One resource abandons {{}} and another creates it. {_MOVED}",
    ),
    (
        ("destroyed", "kept"),
        "A resource that is kept would be destroyed",
        f"Two resources stand for {{}}, and this plan destroys one of them. {_MOVED} Otherwise take that one out of "
        "state with a `removed` block.",
    ),
    (
        ("goes along", "imported"),
        "A resource that is imported would be deleted",
        "This plan imports {}, and deletes the VM with which it goes. Apply the import by itself first.",
    ),
)


class Fates:
    def __init__(self) -> None:
        self._by_path: defaultdict[str, set[str]] = defaultdict(set)

    def clear(self) -> None:
        self._by_path.clear()

    def add(self, path: str, fate: str) -> list[Diagnostic]:
        """Terraform plans resources that do not refer to each other in any order, so the later one reports a clash."""
        (fates := self._by_path[path]).add(fate)
        clashes = (each for each in _CLASHES if fate in each[0] and fates.issuperset(each[0]))
        return [error(summary, detail.format(path)) for _, summary, detail in clashes]
