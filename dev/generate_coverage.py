"""Write docs/reference/emulator/coverage.md from the methods that the emulator serves. Run it after adding one."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from gcefleet.emulator.discovery import load
from gcefleet.emulator.services import handlers
from gcefleet.emulator.services.stored import STORED
from gcefleet.emulator.world import World

DESTINATION = Path(__file__).resolve().parent.parent / "docs/reference/emulator/coverage.md"

_HEAD = """\
# What the emulator serves

<!-- Written by dev/generate_coverage.py. Do not edit. -->

The [emulator](../commands/emulator.md) serves **{served} v1 methods** and {beta} beta methods.
In revision {revision} of the API, the {collections} collections below have {total} v1 methods in all.
Each method is served in both v1 and beta, unless the table says otherwise. Any other method of the API answers
with HTTP 501 and its name. [Fidelity](fidelity.md) says how far each behaviour can be trusted.

A collection that is **only stored** keeps what it is sent, checks its links, and keeps what they point at in use.
Nothing else follows from it, and few of Google's rules are checked, so Google may refuse what the emulator accepts.

| Collection | Only stored | Served | v1 methods that answer 501 |
|---|---|---|---|
"""


def page() -> str:
    v1, beta = load("v1").methods, load("beta").methods
    served = handlers(World()).keys() & {*v1, *beta}
    by_collection = defaultdict(list)
    for method in sorted({*v1, *served}):
        by_collection[method.partition(".")[0]].append(method)
    covered = {name: methods for name, methods in by_collection.items() if served.intersection(methods)}

    def cell(methods: Iterable[str]) -> str:
        marks = {(True, True): "", (True, False): " (v1 only)", (False, True): " (beta only)"}
        return ", ".join(f"`{method.partition('.')[2]}`{marks[method in v1, method in beta]}" for method in methods)

    head = _HEAD.format(
        served=len(served & v1.keys()),
        total=sum(method in v1 for methods in covered.values() for method in methods),
        collections=len(covered),
        revision=load("v1").revision,
        beta=len(served & beta.keys()),
    )
    only_stored = {name for service in STORED if service.only_stored for name in service.names}
    return head + "".join(
        f"| `{name}` | {'Yes' if name in only_stored else ''} | {cell(m for m in methods if m in served)}"
        f" | {cell(m for m in methods if m not in served)} |\n"
        for name, methods in covered.items()
    )


if __name__ == "__main__":
    DESTINATION.write_text(page())
