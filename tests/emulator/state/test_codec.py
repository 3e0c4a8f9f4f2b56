"""What a state file keeps."""

import heapq
import inspect
import json
import sqlite3
from collections import Counter, defaultdict, deque
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from urllib.parse import parse_qsl

import pytest

from gcefleet.emulator.api import Emulator
from gcefleet.emulator.scenarios.changes import set_up_world
from gcefleet.emulator.state import codec
from gcefleet.emulator.state.schema import Stored
from gcefleet.emulator.world import World
from gcefleet.emulator.world.clock import ACTIONS
from gcefleet.emulator.world.group import Config
from tests.emulator.lone_vms import vm_body
from tests.emulator.support import REGION, ZONE
from tests.emulator.tour import GROUPS, REQUEST_ID, SEQUEL, TOUR
from tests.emulator.worlds import Shadow, difference

FORMAT_1 = Path(__file__).parents[1] / "state_files" / "format-1.sql"


def seeded():
    emulator = Emulator(strict=True)
    set_up_world(emulator.world, None, 7)
    return emulator


@contextmanager
def kept_in(path, emulator=None):
    emulator = emulator or Emulator(strict=True)
    with closing(emulator.keep_in(path)):
        yield emulator


def call(emulator, verb, path, body=None):
    path, _, query = path.partition("?")
    path = path if path.startswith("/") else f"/compute/v1/projects/p/{path}"
    payload = b"" if body is None else json.dumps(body).encode()
    status, answer = emulator.handle(verb, path, dict(parse_qsl(query)), payload)
    assert status == 200, answer
    return answer


def test_a_restart_after_every_call_changes_nothing(tmp_path):
    steady, path = seeded(), tmp_path / "state"
    for number, step in enumerate(TOUR + SEQUEL):
        with kept_in(path, None if number else seeded()) as restarted:
            assert difference(restarted.world, steady.world) is None, step
            assert call(restarted, *step) == call(steady, *step)


def test_the_changes_of_one_long_run_add_up_to_its_world(tmp_path):
    steady = seeded()
    with kept_in(tmp_path / "state", seeded()) as kept:
        for step in TOUR + SEQUEL:
            assert call(kept, *step) == call(steady, *step)
    with kept_in(tmp_path / "state") as restarted:
        assert difference(restarted.world, steady.world) is None


def test_a_file_of_format_1_opens_and_its_work_goes_on(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state")) as database:
        database.executescript(FORMAT_1.read_text())
    with kept_in(tmp_path / "state") as emulator:
        assert call(emulator, "GET", "/control/v1/status")["now"].startswith("2026-01-02")
        assert call(emulator, "GET", f"{REGION}/addresses/ip")["name"] == "ip"
        answers = [call(emulator, *step) for step in SEQUEL[:5]]
        assert answers[3]["clientOperationId"] == REQUEST_ID
        vms = Counter(
            (vm["name"].partition("-")[0], vm["machineType"].rpartition("/")[2], vm["status"])
            for vm in answers[4]["items"]
        )
        assert vms == {
            ("web", "e2-small", "RUNNING"): 2,
            ("pet", "e2-small", "RUNNING"): 1,
            ("batch", "c3-standard-4", "RUNNING"): 1,
            ("lone", "n2-standard-2", "TERMINATED"): 1,
            ("spot", "n2-standard-2", "TERMINATED"): 1,
        }
        assert "items" not in call(emulator, "GET", f"{REGION}/addresses")
        last_vms = [call(emulator, *step) for step in SEQUEL[5:]][-2]["items"]
        assert [vm["name"] for vm in last_vms] == ["lone", "spot"]
        assert call(emulator, "GET", f"{ZONE}/reservations/block")["status"] == "READY"


def test_every_task_of_format_1_can_still_be_called():
    for name, count in json.loads(FORMAT_1.with_name("format-1-tasks.json").read_text()).items():
        assert inspect.signature(ACTIONS[name]).bind("world", *range(count))


def test_a_write_saves_no_more_in_a_larger_world():
    def bytes_saved(size):
        emulator = seeded()
        call(emulator, *TOUR[7])
        call(emulator, "POST", GROUPS, TOUR[10][2] | {"targetSize": size})
        call(emulator, "POST", "/control/v1/advance", {"by": 10})
        (shadow := Shadow(emulator.world)).save()
        call(emulator, "POST", f"{ZONE}/instances", vm_body())
        return sum(len(row.data) for row in shadow.save().values() if row)

    assert bytes_saved(200) < 1.1 * bytes_saved(40)


def test_rows_of_what_is_gone_are_dropped(monkeypatch):
    monkeypatch.setattr(codec, "_FIRST_SWEEP", 50)
    shadow = Shadow(world := World())
    for number in range(500):
        world.transitions["vm"] = {"selfLink": number}
        shadow.save()
    assert len(shadow.rows) <= 50
    assert difference(shadow.reload(), world) is None


def test_what_cannot_be_saved_is_an_error():
    shadow = Shadow(world := World())
    world.transitions["vm"] = {"then": lambda: None}
    with pytest.raises(TypeError, match="cannot hold a function"):
        shadow.save()
    world.transitions["vm"]["then"] = None
    assert difference(shadow.reload(), world) is None


def test_an_attribute_that_a_file_lacks_takes_its_default():
    shadow = Shadow(world := World())
    world.transitions["vm"] = Config({}, "UNAPPLIED")
    shadow.save()
    for number, row in shadow.rows.items():
        edited = row.data.replace(',"status":"UNAPPLIED"', "").replace(',"groups":{}', "")
        shadow.rows[number] = row._replace(data=edited)
    data = shadow.rows[1].data
    assert '"groups"' not in data
    assert difference(shadow.reload(), world) is None


@pytest.mark.parametrize("seed", range(6))
def test_any_change_to_shared_and_moved_containers_is_saved(seed, monkeypatch):
    monkeypatch.setattr(codec, "_LARGE", 3)
    monkeypatch.setattr(codec, "_FIRST_SWEEP", 20)
    random, shadow = Random(seed), Shadow(world := World())

    def somewhere():
        place = world.transitions
        while random.random() < 0.7:
            inside = (
                place.values() if isinstance(place, dict) else [place.preserved] if isinstance(place, Config) else place
            )
            place = random.choice(
                [item for item in inside if isinstance(item, dict | list | deque | Config)] or [place]
            )
        return place

    def something():
        shared = somewhere()
        new = [{}, [], deque(maxlen=4), defaultdict(list), Counter(), Config({}), {"a": [shared]}, (1, [])]
        return random.choice([*new, shared, shared, "\ud800", 2**70, float("inf"), {1, 2, 3, 4, 5}])

    for _ in range(60):
        for _ in range(random.randint(1, 5)):
            place, key, removes = somewhere(), random.choice(["$row", 1, (2, None), *"abcde"]), random.random() < 0.25
            if isinstance(place, Config):
                place.preserved = something()
            elif isinstance(place, dict):
                change = random.choice([place.__setitem__, place.setdefault])
                place.pop(key, None) if removes else change(key, something())
            else:
                place.pop() if removes and place else place.append(something())
        assert difference(shadow.reload(), world) is None
        shadow.save()  # The comparison has used every key, which would hide a change that the next round misses.


@pytest.mark.parametrize("neighbours", [0, 100])
def test_a_write_that_goes_past_the_methods_of_a_list_is_saved(neighbours):
    shadow = Shadow(world := World())
    world.transitions |= {name: {"heap": [2, 3]} for name in ("vm", *range(neighbours))}
    shadow.save()
    heapq.heappush(world.transitions["vm"]["heap"], 1)
    assert shadow.reload().transitions["vm"]["heap"] == [1, 3, 2]
    heapq.heapreplace(world.transitions["vm"]["heap"], 4)
    assert shadow.reload().transitions["vm"]["heap"] == [2, 3, 4]


def test_saving_leaves_records_and_documents_as_they_are():
    shadow = Shadow(world := World())
    config = world.transitions["vm"] = Config(preserved := {"disks": []})
    shadow.save()
    assert (type(world), type(world.random), type(config)) == (World, Random, Config)
    assert config.preserved is preserved


@pytest.mark.parametrize(
    "change",
    [
        lambda index: index.get(7).append(1),
        lambda index: index.setdefault(7).append(1),
        lambda index: next(iter(index.values())).append(1),
        lambda index: next(iter(index.items()))[1].append(1),
        lambda index: index.copy()[7].append(1),
        lambda index: {**index}[7].append(1),
        lambda index: (index | {})[7].append(1),
        lambda index: index.update({7: True, "new": []}),
        lambda index: index.__setitem__(7, index.pop(7)),
        lambda index: (index.get("b"), index.setdefault("a", 1), index.setdefault("b", 2)),
        lambda index: index.popitem(),
        lambda index: index.clear(),
    ],
)
def test_every_way_into_a_large_map_is_seen(change):
    shadow = Shadow(world := World())
    world.transitions |= {number: [] for number in range(100)}
    shadow.save()
    change(world.transitions)
    assert difference(shadow.reload(), world) is None


def test_a_read_writes_nothing():
    emulator = seeded()
    call(emulator, "POST", f"{ZONE}/instances", vm_body())
    (shadow := Shadow(emulator.world)).save()
    call(emulator, "GET", f"{ZONE}/instances")
    assert shadow.save() == {}


def test_a_set_that_was_saved_entry_by_entry_is_read_and_saved_again():
    (shadow := Shadow(World())).save()
    data = shadow.rows[1].data.replace('"being_deleted":{"$set":[]}', '"being_deleted":{"$row":90}')
    split = [Stored(1, None, data), Stored(90, None, '{"$set":[]}'), Stored(91, 90, '"a"'), Stored(92, 90, '"b"')]
    resumed = Shadow(world := World(), shadow.rows | {row.id: row for row in split})
    world.being_deleted.remove("a")
    assert resumed.reload().being_deleted == {"b"}
