import json
import random

import pytest

from tests.commands.assets.running import assets, data, run
from tests.commands.check.plans import GROUP, PLACE, TEMPLATE, VM, change, plan

DISK = "google_compute_disk"
BOX = PLACE | {"name": "box", "machine_type": "n2-standard-2"}


def disk(name, actions="create", **more):
    values = PLACE | {"name": name}
    after = None if actions in ("delete", "forget") else values
    return change(DISK, actions, None if actions == "create" else values, after, name=name, **more)


def test_actions():
    actions = ["create", "update", "delete create", "create delete", "delete", "forget", "no-op"]
    changes = plan(*(disk(each.replace(" ", "-"), each) for each in actions), disk("update", "delete", deposed="0a"))
    changed = ["create", "create-delete", "delete-create", "update"]
    assert [each["resource"]["data"]["name"] for each in assets(changes)] == changed
    assert data(changes, "--include-unchanged").keys() == {f"disks/{name}" for name in [*changed, "no-op"]}


def test_a_regional_disk_and_an_unmanaged_group():
    mirrored = {
        "project": "p",
        "region": "us-central1",
        "name": "d",
        "replica_zones": ["us-central1-a", "us-central1-b"],
    }
    web = PLACE | {"name": "web", "instances": ["box"], "named_port": [{"name": "http", "port": 80}]}
    changes = plan(
        change("google_compute_region_disk", "create", None, mirrored),
        change("google_compute_instance_group", "create", None, web),
    )
    assert [(each["asset_type"], each["resource"]["version"]) for each in assets(changes)] == [
        ("compute.googleapis.com/RegionDisk", "v1"),
        ("compute.googleapis.com/InstanceGroup", "v1"),
    ]
    assert data(changes) == {
        "disks/d": {
            "name": "d",
            "region": "us-central1",
            "type": "projects/p/regions/us-central1/diskTypes/pd-standard",
            "replicaZones": ["projects/p/zones/us-central1-a", "projects/p/zones/us-central1-b"],
        },
        "instanceGroups/web": {"name": "web", "zone": "us-central1-a", "namedPorts": [{"name": "http", "port": 80}]},
    }


def test_skipped_types_are_counted_with_the_reason():
    others = [change("google_storage_bucket", "create", None, {}, index=index) for index in range(2)]
    result = run(plan(*others, change("google_compute_resize_request", "create", None, {})))
    assert (result.exit_code, result.stdout) == (0, "[]\n")
    assert result.stderr.splitlines() == [
        "Skipped 1 google_compute_resize_request: Cloud Asset Inventory has no asset for it.",
        "Skipped 2 google_storage_bucket: not a type of gcefleet's.",
    ]


@pytest.mark.parametrize(
    ("own", "provider", "expected"),
    [("own", "block", "own"), (None, "block", "block"), (None, None, "flag"), (True, "block", "placeholder-")],
)
def test_whose_project(own, provider, expected):
    written = {"project": {"references": ["google_project.new.project_id"]}} if own else {}
    configuration = {
        "provider_config": {"google": {"expressions": {"project": {"constant_value": provider}}}},
        "root_module": {
            "resources": [{"type": DISK, "name": "x", "provider_config_key": "google", "expressions": written}]
        },
    }
    values = PLACE | {"name": "d", "project": own}
    created = change(DISK, "create", None, values, after_unknown={"project": not isinstance(own, str)})
    options = ("--project", "flag", "--ancestry", "organizations/1/folders/2/folders/3")
    [asset] = assets(plan(created, configuration=configuration), *options)
    assert asset["ancestors"][0].startswith(f"projects/{expected}")
    assert asset["ancestors"][1:] == ["folders/3", "folders/2", "organizations/1"]
    assert ("type" in asset["resource"]["data"]) == (own is not True)


@pytest.mark.parametrize(
    "options",
    [("--ancestry", each) for each in ("", "folders/2/organizations/1", "organizations/x", "folders/1/projects/p")]
    + [("--project", "a/b")],
)
def test_bad_options(options):
    result = run(plan(), *options)
    assert (result.exit_code, result.stdout, options[0] in result.stderr) == (2, "", True)


def test_unreadable_input():
    result = run('{"lineage": "x"}')
    assert (result.exit_code, result.stdout, "is a state file" in result.stderr) == (2, "", True)


def test_one_bad_resource_fails_the_command_and_spares_the_rest():
    result = run(plan(disk("d"), change(VM, "create", None, BOX | {"partner_metadata": {"a": "hunter2"}})))
    assert (result.exit_code, len(json.loads(result.stdout))) == (1, 1)
    assert f"{VM}.x" in result.stderr
    assert "hunter2" not in result.stderr


def test_the_known_entries_of_a_map_stay():
    values = BOX | {"labels": {"a": "1", "s": "pw"}, "metadata": {"a": "1", "s": "pw"}}
    unknown, secret = ({"labels": {key: True}, "metadata": {key: True}} for key in "us")
    found = data(plan(change(VM, "create", None, values, after_unknown=unknown, after_sensitive=secret)))
    assert found["instances/box"]["labels"] == {"a": "1"}
    assert found["instances/box"]["metadata"]["items"] == [{"key": "a", "value": "1"}, {"key": "s"}, {"key": "u"}]


def test_a_secret_is_in_no_name_and_no_link():
    secret = change(DISK, "create", None, PLACE | {"name": "hunter2"}, after_sensitive={"name": True})
    user = BOX | {"attached_disk": [{"source": "projects/p/zones/z/disks/hunter2", "disk_encryption_key_raw": "k3y"}]}
    result = run(plan(secret, change(VM, "create", None, user)))
    assert not any(text in result.output for text in ("hunter2", "k3y", "(sensitive)"))
    assert json.loads(result.stdout)[1]["resource"]["data"]["disks"] == [{"mode": "READ_WRITE"}]


def test_no_default_takes_the_place_of_a_secret_number():
    values = PLACE | {"name": "g", "target_size": 7}
    found = data(plan(change(GROUP, "create", None, values, after_sensitive={"target_size": True})))
    assert "targetSize" not in found["instanceGroupManagers/g"]


def test_a_commonplace_word_in_a_secret_map_stays_elsewhere():
    secret = BOX | {"name": "other", "metadata": {"a": "TRUE", "b": "FLEX_START", "c": "default", "d": "hunter2"}}
    plain = BOX | {
        "metadata": {"serial-port-enable": "TRUE", "copy": "hunter2"},
        "scheduling": [{"provisioning_model": "FLEX_START"}],
        "network_interface": [{"network": "default"}],
    }
    marked = change(VM, "create", None, secret, name="other", after_sensitive={"metadata": dict.fromkeys("abcd", True)})
    found = data(plan(marked, change(VM, "create", None, plain)))
    assert found["instances/other"]["metadata"]["items"] == [{"key": key} for key in "abcd"]
    box = found["instances/box"]
    assert box["metadata"]["items"] == [{"key": "copy"}, {"key": "serial-port-enable", "value": "TRUE"}]
    assert box["scheduling"]["provisioningModel"] == "FLEX_START"
    assert box["networkInterfaces"] == [{"network": "projects/p/global/networks/default"}]


def test_a_secret_block_does_not_make_the_asset_beta():
    values = BOX | {"scheduling": [{"provisioning_model": "SPOT"}]}
    [asset] = assets(plan(change(VM, "create", None, values, after_sensitive={"scheduling": True})))
    assert (asset["resource"]["version"], "scheduling" in asset["resource"]["data"]) == ("v1", False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_plan_saved_on_windows_reads_the_same(encoding, tmp_path):
    content = plan(change(VM, "create", None, BOX | {"description": "é"}))
    saved = json.dumps(content, ensure_ascii=False, indent=1).replace("\n", "\r\n").encode(encoding)
    (tmp_path / "plan.json").write_bytes(saved)
    assert assets(None, str(tmp_path / "plan.json")) == assets(saved) == assets(saved, "-") == assets(content)
    assert data(saved)["instances/box"]["description"] == "é"


def test_order_does_not_matter():
    unnamed = {"project": "p", "machine_type": "e2-small"}
    changes = [change(TEMPLATE, "create", None, unnamed, index=at, after_unknown={"name": True}) for at in range(9)]
    changes += [change(VM, "create", None, BOX | {"description": text}, name=text) for text in "abc"]
    first = run(plan(*changes))
    random.Random(1).shuffle(changes)
    assert run(json.dumps(plan(*changes), sort_keys=True)).output == first.output
    assert len({each["name"] for each in json.loads(first.stdout)}) == 10
    assert "Several resources have one name" in first.stderr
