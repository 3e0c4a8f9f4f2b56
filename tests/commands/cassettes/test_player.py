import json

import pytest

from gcefleet.commands.cassettes.format import Exchange
from gcefleet.commands.cassettes.player import Player
from gcefleet.commands.cassettes.requests import ApiRequest
from gcefleet.commands.cassettes.scrubbing import Scrubber

ZONE = "/compute/v1/projects/p/zones/z/"
GROUP = "instanceGroupManagers/g"
DONE = {"kind": "compute#operation", "name": "done", "status": "DONE"}


def said(method, path, request=None, response=DONE, status=200):
    request, response = Scrubber().scrub([request, response])
    return Exchange(method=method, path=ZONE + path, request=request, status=status, response=response)


def ask(player, method, path, body=None, **query):
    return player.play(ApiRequest(method, ZONE + path, query, body))


def test_reads_follow_the_writes_without_retries_or_polls():
    operation = DONE | {"name": "op"}
    player = Player(
        [
            said("POST", "disks", {"name": "d"}, {"error": {"message": "later"}}, 503),
            said("POST", "disks", {"name": "d"}, operation | {"status": "RUNNING"}),
            said("GET", "operations/op", None, operation),
            said("GET", "disks/d", None, {"status": "CREATING"}),
            said("GET", "disks/d", None, {"status": "READY"}),
            said("POST", "instances", {"name": "vm"}),
            said("GET", "disks/d", None, {"users": ["instances/vm"]}),
            said("DELETE", "disks/d"),
        ]
    )
    assert ask(player, "GET", "disks/d")[0] == 404
    for _ in range(2):
        assert ask(player, "POST", "disks", {"name": "d"}, requestId="r")[1] == operation | {"clientOperationId": "r"}
    assert [ask(player, "GET", "disks/d") for _ in range(3)] == [(200, {"status": "READY"})] * 3
    ask(player, "POST", "instances", {"name": "vm"})
    assert ask(player, "GET", "disks/d")[1] == {"users": ["instances/vm"]}
    ask(player, "DELETE", "disks/d")
    assert ask(player, "GET", "disks/d")[0] == 404
    assert not player.problems
    assert "recorded fewer times" in ask(player, "DELETE", "disks/d")[1]["error"]["message"]


@pytest.mark.parametrize("stem", ["t-20260101120000000100000", "t" * 40 + "260101"])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_twins_with_generated_names_are_told_apart_by_their_users(stem, order):
    old, new = ([f"{stem}{serial}{index}" for index in range(2)] for serial in ("00", "af"))
    exchanges = [said("POST", "templates", {"name": name}) for name in old]
    exchanges += [said("POST", "groups", {"name": f"g{index}", "of": old[index]}) for index in range(2)]
    player = Player(exchanges + [said("GET", f"groups/g{index}", None, {"of": old[index]}) for index in range(2)])
    for index in order:
        ask(player, "POST", "templates", {"name": new[index]})
        ask(player, "POST", "groups", {"name": f"g{index}", "of": new[index]})
    assert [ask(player, "GET", f"groups/g{index}")[1] for index in range(2)] == [{"of": name} for name in new]


def vm(time, script):
    return {"name": "vm", "end": time, "metadata": {"items": [{"key": "startup-script", "value": script}]}}


def test_times_and_secrets_come_back_as_they_were_sent():
    exchanges = [
        said("POST", "instances", vm("2026-01-01T08:00:00Z", "TOKEN=old")),
        said("GET", "instances/vm", None, vm("2026-01-01T00:00:00.000-08:00", "TOKEN=old")),
    ]
    player, live = Player(exchanges), vm("2027-02-02T08:00:00Z", 'TOKEN="new"\n')
    ask(player, "POST", "instances", live)
    assert ask(player, "GET", "instances/vm") == (200, live)


def test_a_plan_alone_gets_its_secrets_from_the_state(tmp_path):
    attributes = {"self_link": f"https://google{ZONE}instances/vm", "metadata_startup_script": "TOKEN=a"}
    (tmp_path / "state").write_text(json.dumps({"resources": [{"instances": [{"attributes": attributes}]}]}))
    player = Player([said("GET", "instances/vm", None, vm("", "TOKEN=a"))], tmp_path)
    assert ask(player, "GET", "instances/vm") == (200, vm("", "TOKEN=a"))


def test_members_match_in_any_batches():
    members = [{"name": f"m{index}"} for index in range(25)]
    create, listing = f"{GROUP}/createInstances", f"{GROUP}/listPerInstanceConfigs"
    exchanges = []
    for start in range(0, 25, 10):
        exchanges.append(said("POST", create, {"instances": members[start : start + 10]}))
        exchanges.append(said("POST", listing, None, {"items": members[: start + 10]}))
    player = Player(exchanges)
    ask(player, "POST", create, {"instances": [members[24], members[3]]})
    assert ask(player, "POST", listing)[1] == {"items": [members[3], members[24]]}
    assert ask(player, "POST", listing, filter='(name="m24") OR (name="m4")')[1] == {"items": [members[24]]}
    assert not player.problems


def test_an_unmatched_request_shows_its_difference_from_the_nearest():
    player = Player([said("POST", "disks", {"name": name, "sizeGb": 10}) for name in "abc"])
    status, body = ask(player, "POST", "disks", {"name": "b", "sizeGb": 11})
    assert (status, player.problems) == (400, [body["error"]["message"]])
    assert player.problems[0].splitlines()[1:] == ["  body.sizeGb: 10 -> 11"]


def test_twins_that_are_used_by_their_id_keep_their_own_secrets():
    def template(serial, number=None):
        body = vm("", f"TOKEN={serial[1]}") | {"name": f"t-202601011200000001000000{serial}"}
        return body | {"id": number} if number else body

    numbers, exchanges = ["1" * 19, "2" * 19], []
    for index, number in enumerate(numbers):
        made = template(f"0{index}")
        exchanges += [
            said("POST", "instanceTemplates", made, DONE | {"name": number, "targetId": number}),
            said("GET", f"instanceTemplates/{made['name']}", None, made | {"id": number}),
            said("POST", "groups", {"name": f"g{index}", "of": f"instanceTemplates/{number}"}),
        ]
    player, path = Player(exchanges), f"instanceTemplates/{template('f1')['name']}"
    ask(player, "POST", "instanceTemplates", template("f1"))
    number = ask(player, "GET", path)[1]["id"]
    ask(player, "POST", "groups", {"name": "g1", "of": f"instanceTemplates/{number}"})
    assert ask(player, "GET", path) == (200, template("f1", number))
    assert not player.problems


def test_writes_that_were_not_sent_are_named():
    player = Player([said("POST", "disks", {"name": name}) for name in "ab"])
    ask(player, "POST", "disks", {"name": "a"})
    assert player.left_out() == ["POST projects/p/zones/z/disks/b"]


def test_asking_whether_it_is_an_emulator_does_not_fail_the_replay():
    player = Player([said("GET", "disks")])
    assert player.play(ApiRequest("GET", "/control/v1/status", {}, None))[0] == 404
    assert not player.problems


def test_a_cassette_that_shows_what_is_now_hidden_still_replays():
    body = {"name": "vm", "metadata": {"items": [{"key": "db_pw", "value": "x"}]}}
    player = Player([Exchange(method="POST", path=f"{ZONE}instances", request=body, status=200, response=DONE)])
    assert ask(player, "POST", "instances", body) == (200, DONE)


def test_shown_metadata_is_compared_but_for_its_times():
    shown = Exchange(
        method="POST", path=f"{ZONE}instances", request=vm("", "echo 2026-01-01T08:00:00Z"), status=200, response=DONE
    )
    assert ask(Player([shown]), "POST", "instances", vm("", "echo 2027-01-01T08:00:00Z"))[0] == 200
    assert ask(Player([shown]), "POST", "instances", vm("", "reboot"))[0] == 400


def test_partner_metadata_comes_back_with_its_types():
    body = {"name": "vm", "partnerMetadata": {"ns": {"entries": {"pin": 7, "on": False, "hosts": ["b", "a"]}}}}
    player = Player([said("POST", "instances", body), said("GET", "instances/vm", None, body)])
    ask(player, "POST", "instances", body)
    assert ask(player, "GET", "instances/vm") == (200, body)


PLACE = {"project": "p", "zone": "z"}
MEMBER = {"name": "m", "preserved_state": [{"metadata": {"pw": "a"}}]}
CONFIGS = {"items": [{"name": "m", "preservedState": {"metadata": {"pw": "a"}}}]}


@pytest.mark.parametrize(
    ("kind", "attributes", "method", "path", "answer"),
    [
        ("per_instance_config", MEMBER, "POST", f"{ZONE}{GROUP}/listPerInstanceConfigs", CONFIGS),
        ("bulk_per_instance_config", {"instances": [MEMBER]}, "POST", f"{ZONE}{GROUP}/listPerInstanceConfigs", CONFIGS),
        (
            "instance_group_manager",
            {"all_instances_config": [{"metadata": {"pw": "a"}}], "fingerprint": "f"},
            "GET",
            ZONE + GROUP,
            {"allInstancesConfig": {"properties": {"metadata": {"pw": "a"}}}, "fingerprint": "f"},
        ),
        (
            "instance",
            {"partner_metadata": {"ns": '{"entries": {"pin": 7}}'}, "metadata_fingerprint": "f"},
            "GET",
            f"{ZONE}instances/vm",
            {"partnerMetadata": {"ns": {"entries": {"pin": 7}}}, "metadata": {"fingerprint": "f"}},
        ),
        (
            "disk",
            {"disk_encryption_key": [{"sha256": "s"}]},
            "GET",
            f"{ZONE}disks/d",
            {"diskEncryptionKey": {"sha256": "s"}},
        ),
        (
            "project_metadata_item",
            {"key": "pw", "value": "a"},
            "GET",
            "/compute/v1/projects/p",
            {"commonInstanceMetadata": {"items": [{"key": "pw", "value": "a"}]}},
        ),
        (
            "instance_settings",
            {"metadata": [{"items": {"pw": "a"}}]},
            "GET",
            f"{ZONE}instanceSettings",
            {"metadata": {"items": {"pw": "a"}}},
        ),
    ],
)
def test_the_state_fills_in_every_kind_of_metadata(tmp_path, kind, attributes, method, path, answer):
    where = {"instance_group_manager": "g"} if "config" in kind else {"self_link": f"https://google{path}"}
    resource = {"type": f"google_compute_{kind}", "instances": [{"attributes": PLACE | where | attributes}]}
    (tmp_path / "state").write_text(json.dumps({"resources": [resource]}))
    hidden = Scrubber().scrub(answer)
    assert hidden != answer
    player = Player([Exchange(method=method, path=path, status=200, response=hidden)], tmp_path)
    assert player.play(ApiRequest(method, path, {}, None)) == (200, answer)


def test_a_search_for_what_an_earlier_run_left_finds_nothing():
    player = Player([said("GET", "disks")])
    assert ask(player, "GET", "operations", filter='clientOperationId eq "mark.*"') == (200, {})
    assert ask(player, "GET", "instanceTemplates", filter='name eq "node-.*"') == (200, {})
    assert ask(player, "GET", "instanceTemplates")[0] == 400


def test_the_listing_of_a_large_refresh_finds_nothing_so_that_the_recorded_reads_follow():
    player = Player([said("GET", "disks/web-1")])
    assert ask(player, "GET", "disks", filter='name eq "web-.*"', maxResults="500") == (200, {})
    assert not player.problems
    assert ask(player, "GET", "images", filter='name eq "web-.*"')[0] == 400


def test_a_listing_by_name_is_put_together_from_reads_of_each():
    player = Player([said("GET", f"disks/{name}", None, {"name": name}) for name in "ab"])
    assert ask(player, "GET", "disks", filter='(name="b") OR (name="a")')[1] == {
        "items": [{"name": "b"}, {"name": "a"}]
    }
    assert ask(player, "GET", "disks", filter='(name="a") OR (name="c")')[0] == 400


def test_an_empty_preserved_state_matches_none():
    player = Player([said("POST", f"{GROUP}/createInstances", {"instances": [{"name": "a"}]})])
    assert (
        ask(player, "POST", f"{GROUP}/createInstances", {"instances": [{"name": "a", "preservedState": {}}]})[0] == 200
    )
