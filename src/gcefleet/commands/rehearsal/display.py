"""The report of a rehearsal as text, which stays short however large the fleet is."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from gcefleet.commands.rehearsal.report import Report
from gcefleet.compute.wording import abridged
from gcefleet.emulator.fleet.outcome import GroupOutcome
from gcefleet.emulator.links import Link
from gcefleet.text import inert

_NAMES = 5
_GROUPS = 10
_WIDTH = 120
_DISKS = {"data": "Disks lost", "boot": "Boot disks lost", "local_ssd": "Local SSD data lost"}
_ADDRESSES = {"static": "Static addresses lost", "external": "External IPs lost", "internal": "Internal IPs lost"}


def as_text(report: Report) -> str:
    """Empty if there is nothing to say."""
    lines = []
    if report.wrote:
        lines += ["gcefleet: on the emulator, this run did the following.", *_changes(report), *_groups(report.groups)]
    if report.mocked_types or report.invented_images:
        lines.append("gcefleet: these were mocked, and so were not tested.")
        lines += _row("Types", report.mocked_types, len(report.mocked_types))
        images = [link.removeprefix("projects/").replace("/global/images/", "/") for link in report.invented_images]
        lines += _row("Images", images, 2 * _NAMES)
    return "\n".join(lines)


def _changes(report: Report) -> Iterator[str]:
    vms = [link for links in report.vms.values() for link in links]
    name = _namer([*vms, *(disk.link for disk in report.disks), *(address.link for address in report.addresses)])
    for fate, links in report.vms.items():
        yield from _row("VMs left stopped" if fate == "stopped" else f"VMs {fate}", list(map(name, links)))
    if not vms:
        yield "  No VM was created, refreshed, restarted, recreated or deleted."
    for kind, label in _DISKS.items():
        yield from _row(label, [name(disk.link) for disk in report.disks if disk.kind == kind])
    for kind, label in _ADDRESSES.items():
        yield from _row(label, [f"{name(each.link)} ({each.ip})" for each in report.addresses if each.kind == kind])
    if not report.disks and not report.addresses:
        yield "  No disk or address was lost."


def _groups(groups: Sequence[GroupOutcome]) -> Iterator[str]:
    name = _namer(group.link for group in groups)
    # Trouble first, since the list may be cut.
    ranked = sorted(groups, key=lambda g: (g.state != "stuck", g.state == "stable", g.fewest_running - g.target_size))
    for group in ranked[:_GROUPS]:
        yield from _wrapped(f"  Group {name(group.link)}: ", _standing(group), 4)
        if group.reason:
            yield from _wrapped("    ", group.reason, 4)
    if rest := ranked[_GROUPS:]:
        stuck = sum(group.state == "stuck" for group in rest)
        yield f"  Other groups: {len(rest):,}, with {stuck:,} stuck. --report FILE lists them all."


def _standing(group: GroupOutcome) -> str:
    origin = "" if group.origin == "existing" else f"{group.origin}, now "
    fewest = f"fewest running {group.fewest_running:,}"
    if group.state == "deleted":
        return f"{origin}deleted; {fewest} until then."
    state = {"stuck": "STUCK", "changing": "still changing"}.get(group.state, group.state)
    outdated = f"; {group.outdated:,} not updated" if group.outdated else ""
    unhealthy = f", {group.unhealthy:,} of them unhealthy" if group.unhealthy else ""
    running = f"{group.running:,} of {group.target_size:,} running{unhealthy}"
    since = " once it was up" if group.origin == "created" else ""
    return f"{origin}{state} with {running}; {fewest}{since}{outdated}."


def _row(label: str, items: Sequence[str], most: int = _NAMES) -> list[str]:
    if not items:
        return []
    head = f"  {label:<22}{len(items):>6,}  "
    return _wrapped(head, abridged(items[:most], len(items)), len(head))


def _wrapped(head: str, text: str, indent: int) -> list[str]:
    return textwrap.wrap(
        inert(text),
        _WIDTH,
        initial_indent=inert(head),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _namer(links: Iterable[Link]) -> Callable[[Link], str]:
    """A name that is used in several places gets its location, and its project if that differs too."""
    places = defaultdict[str, set[Link]](set)
    for link in links:
        places[link.name].add(link.scope)
    projects = {name: len({scope.project for scope in scopes}) for name, scopes in places.items()}

    def name(link: Link) -> str:
        if len(places[link.name]) == 1:
            return link.name
        return f"{link.project}/" * (projects[link.name] > 1) + f"{link.scope.name}/{link.name}"

    return name
