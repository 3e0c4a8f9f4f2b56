"""Reads the name of an image: which public family it is a release of, or whether it is meant for one."""

import re
from collections import defaultdict
from datetime import date
from difflib import SequenceMatcher
from functools import cache

from gcefleet.emulator.catalog import images
from gcefleet.emulator.catalog.images import ImageFamily
from gcefleet.emulator.documents import Json
from gcefleet.emulator.links import Link

_FIRST_DAY = date(2013, 1, 1)
_DATED = re.compile(r"(?P<stem>.+)-v(?P<day>[0-9]{8})[a-z]?")
# The projects that put more than a date into a name.
_DATED_OTHERWISE = {
    "suse-cloud": re.compile(r"(?P<stem>sles-[0-9]+)(-sp[1-7])?-v(?P<day>[0-9]{8})(-x86-64|(?P<arm>-arm64))?"),
    "opensuse-cloud": re.compile(r"(?P<stem>opensuse-leap)-[0-9]+-[0-9]-v(?P<day>[0-9]{8})(-x86-64|(?P<arm>-arm64))?"),
    "fedora-coreos-cloud": re.compile(r"fedora-coreos-[0-9]+-(?P<day>[0-9]{8})-3-[0-9]-gcp-(x86-64|(?P<arm>aarch64))"),
}
_COS = re.compile(r"(?P<line>cos(-arm64)?)(?P<channel>-stable|-beta|-dev)?-(?P<milestone>[0-9]+)(-[0-9]+){3}")
_COS_MILESTONES = range(53, 142)

# The first words of the families that people write without their project.
_SYSTEMS = (
    "almalinux",
    "centos",
    "cos",
    "debian",
    "fedora",
    "opensuse",
    "rhel",
    "rocky",
    "sles",
    "sql",
    "ubuntu",
    "windows",
)


def older_image(link: Link, families: dict[str, ImageFamily], today: date) -> Json | None:
    """Google keeps every release of a family, and deprecates each when the next one comes."""
    known = images.ended_families(link.project) | families
    family, day = _cos_release(link.name) if link.project == "cos-cloud" else _dated_release(link, known)
    if family is None or day is None or not _FIRST_DAY <= day <= max(today, images.RELEASED):
        return None
    traits = known.get(family) or images.family_named(link.project, family, family)
    superseded = day < images.RELEASED or family not in families
    image = images.unstored(link, images.public_image(link.project, family, traits, day))
    return image | ({"deprecated": {"state": "DEPRECATED"}} if superseded else {})


def _dated_release(link: Link, known: dict[str, ImageFamily]) -> tuple[str | None, date | None]:
    family: str | None
    if (pattern := _DATED_OTHERWISE.get(link.project)) and (match := pattern.fullmatch(link.name)):
        family = match.groupdict().get("stem", "fedora-coreos-stable") + ("-arm64" if match["arm"] else "")
    elif match := _DATED.fullmatch(link.name):
        family = next((name for name, each in known.items() if each.newest == images.dated(match["stem"])), None)
    else:
        return None, None
    try:
        return family if family in known else None, date.fromisoformat(match["day"])
    except ValueError:
        return None, None


def _cos_release(name: str) -> tuple[str | None, date | None]:
    """Its name has a milestone and a build in place of a date. Every fourth milestone has long-term support."""
    match = _COS.fullmatch(name)
    if not match or (milestone := int(match["milestone"])) not in _COS_MILESTONES:
        return None, None
    if match["channel"]:
        return match["line"] + match["channel"], images.LONG_AGO
    return f"{match['line']}-{milestone}-lts" if milestone % 4 == 1 else None, images.LONG_AGO


def looks_public(name: str) -> bool:
    """Whether it has only numbers and the words of one system's public images, give or take a slip of the pen.

    "debian-12", "debian-21" and "debain-12" do, and "debian-12-hardened" does not.
    """
    first, *rest = _words(name) or [""]
    return any(
        _is_like(first, system) and all(any(_is_like(word, known) for known in vocabulary) for word in rest)
        for system, vocabulary in _vocabularies().items()
    )


@cache
def _vocabularies() -> dict[str, set[str]]:
    words = defaultdict[str, set[str]](set, fedora={"gcp", "aarch"}, cos={"dev"})
    for project, families in images.public_families().items():
        for name, family in (images.ended_families(project) | families).items():
            words[_words(name)[0]].update(_words(name), _words(family.newest))
    return {system: words[system] for system in _SYSTEMS}


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]{2,}", name)


def _is_like(word: str, known: str) -> bool:
    return sorted(word) == sorted(known) or SequenceMatcher(None, word, known).ratio() >= 0.8
