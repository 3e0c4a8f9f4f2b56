"""The steps of a history as plain data, and the history that a seed stands for."""

from dataclasses import dataclass, field, fields
from random import Random

from dev.histories import fleet
from dev.histories.outsider import DEEDS
from dev.sweep.faults import WAYS

# Each step stays with one part of the fleet, or an outsider's deed would seldom meet an edit of the same thing.
_PARTS = (
    ("solo", "data-solo", "public"),
    ("solo", "peer", "data-peer", "link"),
    ("db-1", "data-db", "private", "template"),
    ("db-1", "db-2", "template", "group"),
    ("kv", "data-kv", "template"),
    ("names", "gpu", "kv-2", "group"),
    ("group", "template", "fleet", "node", "guest", "gpu-1"),
)
_ENDINGS = [name for name, way in WAYS.items() if not way.passes]  # They leave the most behind.
_REPLACEABLE = (*fleet.DISKS, *fleet.ADDRESSES, *fleet.SINGLES, "solo", "peer", "fleet", "node", "kv", "names")


@dataclass
class Step:
    """One plan and its apply, with all that happens around them."""

    edits: dict = field(default_factory=dict)
    before: tuple = ()  # The outsider's deeds, each with its object.
    between: tuple = ()  # Those after the plan, which is then a saved one.
    unknown: tuple = ()
    replace: str = ""  # A resource's name.
    taint: str = ""
    destroy: bool = False
    fault: tuple = ()  # The name of a way, which write of the apply it strikes, and how many calls after that.
    new_folder: bool = False
    one_by_one: bool = False  # -parallelism=1
    order: int = 0  # Seeds the order of Terraform's walks.

    def __repr__(self):
        given = (f"{each.name}={value!r}" for each in fields(self) if (value := getattr(self, each.name)))
        return f"Step({', '.join(given)})"


def history(seed, length):
    random = Random(seed)
    parts = random.sample(_PARTS, 2)
    first = {knob: _usual(random, knob) for knob in fleet.KNOBS if _is_in(knob, *parts)}
    first["group"] = any(_is_in("template", part) or _is_in("group", part) for part in parts)
    first["regional"] = random.random() < 0.5
    wishes = {knob: value for knob, value in first.items() if value != fleet.DEFAULTS[knob]}
    steps = [Step(wishes, fault=_fault(random, 8) if random.random() < 0.4 else (), order=random.randrange(100))]
    while len(steps) < length:
        steps.append(_step(random, random.choice(parts), wishes))
        wishes = wishes | steps[-1].edits
    return steps


def _usual(random, knob):
    """Most of what can be there is there at first."""
    values = fleet.KNOBS[knob][0]
    is_presence = "." not in knob or knob.endswith((".disk", ".holder", ".ip"))
    return random.choice(values[1:]) if random.random() < (0.75 if is_presence else 0.35) else values[0]


def _is_in(name, *parts):
    return any(name.startswith(part) for part in parts)


def _step(random, part, wishes):
    def sometimes(chance, draw, otherwise=()):
        return draw() if random.random() < chance else otherwise

    def deeds():
        possible = [(deed, name) for deed, names in DEEDS.items() for name in names if not name or _is_in(name, part)]
        return tuple(random.sample(possible, random.randint(1, 3)))

    def resource():
        return random.choice([name for name in _REPLACEABLE if _is_in(name, part)])

    knobs = [knob for knob in fleet.KNOBS if _is_in(knob, part)]
    knobs += [knob for knob in knobs if "." not in knob and knob not in ("group", "link")] * 2
    edits = {}
    for knob in random.sample(knobs, random.choice((0, 1, 1, 2, 2, 3))):
        edits[knob] = random.choice([each for each in fleet.KNOBS[knob][0] if each != (fleet.DEFAULTS | wishes)[knob]])
    return Step(
        edits,
        before=sometimes(0.3, deeds),
        between=sometimes(0.3, deeds),
        unknown=sometimes(0.25, lambda: tuple(random.sample(fleet.UNKNOWABLE, 3))),
        replace=sometimes(0.1, resource, ""),
        taint=sometimes(0.05, resource, ""),
        destroy=random.random() < 0.04,
        fault=sometimes(0.4, lambda: _fault(random, 3)),
        new_folder=random.random() < 0.4,
        one_by_one=random.random() < 0.3,
        order=random.randrange(100),
    )


def _fault(random, writes):
    way = random.choice(_ENDINGS if random.random() < 0.75 else list(WAYS))
    return way, min(random.randrange(writes), random.randrange(writes + 1)), random.choice((0, 0, 1, 2, 3))
