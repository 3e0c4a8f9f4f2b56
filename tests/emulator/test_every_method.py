"""No input to any served method is answered with a 500. FUZZ_SEEDS=N tries more seeds."""

import os
from random import Random

import pytest

from gcefleet.emulator.discovery import Object
from gcefleet.emulator.services import handlers
from gcefleet.emulator.world import World
from tests.emulator.fuzzing import API, Fuzzer, leaves

SERVED = [API.methods[name] for name in sorted(handlers(World())) if name in API.methods]
COLLECTIONS = sorted({method.id.partition(".")[0] for method in SERVED})
LEAVES_PER_METHOD = 40


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_SEEDS", "1"))))
@pytest.mark.parametrize("collection", COLLECTIONS)
def test_hostile_values_are_served_or_refused(collection, seed):
    random = Random(f"{collection} {seed}")
    fuzzer = Fuzzer(random)
    fuzzer.furnish(SERVED)
    methods = [method for method in SERVED if method.id.startswith(f"{collection}.")]
    attacks = [(method, None) for method in methods for _ in range(8)]
    for method in methods:
        found = list(leaves(Object(method.request))) if method.request else []
        attacks += [(method, leaf) for leaf in random.choices(found, k=min(4 * len(found), LEAVES_PER_METHOD))]
    random.shuffle(attacks)
    # Deletes come last, so that the rest have something to work on.
    for method, leaf in sorted(attacks, key=lambda attack: attack[0].verb == "DELETE"):
        fuzzer.attack(method, leaf)
    fuzzer.settle()
    assert not fuzzer.failures


@pytest.mark.parametrize(
    "payload",
    [b"{", b"[]", b"7", b'"\xff"', b'{"a": NaN}', b"[" * 100_000, b"[" * 40 + b"]" * 40],
    ids=lambda payload: repr(payload[:9]),
)
def test_malformed_bodies_are_refused(payload):
    fuzzer = Fuzzer(Random(0))
    served = [m.id for m in SERVED if m.request and fuzzer.call(m.verb, fuzzer.path(m), payload)[0] != 400]
    assert served == []
