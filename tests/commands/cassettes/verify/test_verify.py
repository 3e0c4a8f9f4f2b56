import copy
import random

import pytest
from click.testing import CliRunner

from gcefleet.cli.emulator import emulator as command

ZONE = "zones/us-central1-a"
GROUP, VM = f"{ZONE}/instanceGroupManagers/web", f"{ZONE}/instances/db"
IMAGE = "projects/debian-cloud/global/images/family/debian-12"
STOCKOUT = '[[stockout]]\nlocation = "us-central1"\n'


def machine(network="default"):
    return {
        "disks": [{"boot": True, "autoDelete": True, "initializeParams": {"sourceImage": IMAGE}}],
        "networkInterfaces": [{"network": f"global/networks/{network}", "accessConfigs": [{}]}],
    }


def make_vm(upstream, network="default"):
    body = machine(network) | {"name": "db", "machineType": f"{ZONE}/machineTypes/e2-micro"}
    upstream.write("POST", f"{ZONE}/instances", body)
    return upstream.call("GET", VM)


def make_group(upstream, network="default"):
    properties = machine(network) | {"machineType": "e2-micro"}
    upstream.write("POST", "global/instanceTemplates", {"name": "web", "properties": properties})
    group = {"name": "web", "baseInstanceName": "web", "targetSize": 5}
    upstream.write(
        "POST", f"{ZONE}/instanceGroupManagers", group | {"instanceTemplate": "global/instanceTemplates/web"}
    )
    return watch_group(upstream)


def watch_group(upstream):
    for _ in range(12):
        upstream.call("GET", GROUP)
        upstream.call("GET", f"{ZONE}/instances")
        members = upstream.call("POST", f"{GROUP}/listManagedInstances")["managedInstances"]
        if all(member["currentAction"] == "NONE" for member in members):
            break
        upstream.pass_time(9)
    return members


def fleet(upstream):
    members = make_group(upstream)
    upstream.call("GET", members[1]["instance"].partition("/v1/")[2])
    upstream.write("POST", f"{GROUP}/deleteInstances", {"instances": [members[1]["instance"]]})
    watch_group(upstream)
    upstream.write("POST", f"{GROUP}/resize")  # Refused, for want of a size.
    upstream.write("PATCH", GROUP, {"targetSize": 2, "fingerprint": upstream.call("GET", GROUP)["fingerprint"]})
    watch_group(upstream)
    vm = make_vm(upstream)
    upstream.write("POST", f"{VM}/setLabels", {"labels": {"a": "b"}, "labelFingerprint": vm["labelFingerprint"]})
    page = upstream.call("GET", f"{ZONE}/instances", maxResults="2")
    upstream.call("GET", f"{ZONE}/instances", maxResults="2", pageToken=page["nextPageToken"])
    upstream.call("GET", "aggregated/disks")
    upstream.call("GET", VM)


@pytest.mark.parametrize("clock", [pytest.param("jumping", marks=pytest.mark.long), "manual"])
def test_another_seed_and_pace_verify_clean(upstream, clock):
    upstream.restart(f'[clock]\nmode = "{clock}"\n[timing]\noperation = "3s"')
    fleet(upstream)
    result = upstream.verify("--seed", 1, "--strict")
    assert result.exit_code == 0, result.output
    assert clock == "jumping" or "in transition" in result.output


def test_a_doctored_cassette_is_reported_by_field_and_line(upstream):
    make_vm(upstream)
    upstream.call("GET", VM)
    for exchange in upstream.exchanges[-2:]:
        exchange["response"] |= {"cpuPlatform": "Abacus\x1b[2J", "novelty": 1}
        del exchange["response"]["fingerprint"]
    upstream.call("GET", f"{ZONE}/disks/none")["error"]["errors"][0]["reason"] = "gone"
    upstream.call("GET", f"{ZONE}/disks/db")
    upstream.exchanges[-1]["status"] = 403
    result = upstream.verify(between="\r\n\r\n", encoding="utf-16")
    assert result.exit_code == 1
    for expected in (
        "instances.get\n  cpuPlatform: different, 2 times, lines 7, 9",
        "novelty: missing, 2 times",
        "fingerprint: extra, 2 times",
        "error reason: different, 1 time, line 11",
        "HTTP status: different, 1 time, line 13",
    ):
        assert expected in result.output
    assert "\x1b" not in result.output


def test_a_vm_that_was_recreated_on_one_side_is_reported(upstream):
    make_vm(upstream)
    upstream.call("GET", VM)["id"] = "1234567890123"
    assert 'recorded: "a new VM"' in upstream.verify().output


def test_another_scenario_is_reported_once_and_agrees_with_itself(upstream):
    upstream.restart(STOCKOUT)
    make_vm(upstream)
    result = upstream.verify()
    assert (result.exit_code, result.output.count("different")) == (1, 1)
    assert "ZONE_RESOURCE_POOL_EXHAUSTED" in result.output
    assert upstream.verify("--scenario", upstream.folder / "scenario.toml").exit_code == 0


def test_a_group_that_is_stuck_is_not_taken_to_be_in_transition(upstream):
    upstream.restart(STOCKOUT)
    make_group(upstream)
    assert "lastAttempt" in upstream.verify().output
    assert upstream.verify("--scenario", upstream.folder / "scenario.toml").exit_code == 0


def test_another_catalog_is_reported(upstream):
    upstream.restart(catalog='[[machine_type]]\nname = "e2-standard-3"\ncpus = 3\nmemory_gb = 12\n')
    upstream.call("GET", f"{ZONE}/machineTypes")
    result = upstream.verify()
    assert result.exit_code == 1
    assert "e2-standard-3" in result.output
    assert upstream.verify("--catalog", upstream.folder / "catalog.toml").exit_code == 0


@pytest.mark.parametrize("fault", ["status = 429", 'status = 503\nwhen = "after"', 'status = 500\nwhen = "operation"'])
def test_passing_failures_are_left_out(upstream, fault):
    upstream.restart(f'[[fault]]\nmethod = "instances.insert"\n{fault}')
    make_vm(upstream)
    make_vm(upstream)
    result = upstream.verify()
    assert result.exit_code == 0, result.output
    assert "passing failures" in result.output


def test_a_write_without_an_operation_may_have_been_carried_out_despite_its_error(upstream):
    upstream.restart('[[fault]]\nmethod = "instances.setIamPolicy"\nstatus = 503\nwhen = "after"')
    make_vm(upstream)
    policy = {"bindings": [{"role": "roles/viewer", "members": ["user:a@example.com"]}]}
    upstream.call("POST", f"{VM}/setIamPolicy", {"policy": policy})
    read = upstream.call("GET", f"{VM}/getIamPolicy")
    assert read["bindings"] == policy["bindings"]
    assert "bindings" not in upstream.call("POST", f"{VM}/setIamPolicy", {"policy": {"etag": read["etag"]}})
    upstream.call("GET", f"{VM}/getIamPolicy")
    result = upstream.verify()
    assert result.exit_code == 0, result.output


def test_a_write_that_the_emulator_lacks_is_reported_once(upstream):
    root = "/compute/v1/projects/upstream/global"
    operation = {"kind": "compute#operation", "name": "operation-1", "operationType": "insert", "status": "RUNNING"}
    for method, path, body, answer in (
        ("POST", "interconnects", {"name": "b"}, operation),
        ("GET", "operations/operation-1", None, operation | {"status": "DONE"}),
        ("GET", "interconnects/b", None, {"name": "b"}),
    ):
        exchange = {"method": method, "path": f"{root}/{path}", "request": body, "status": 200, "response": answer}
        upstream.exchanges.append(exchange)
    result = upstream.verify()
    assert (result.exit_code, result.output.count("HTTP status: different")) == (1, 1)
    assert "they follow from a difference above: 2" in result.output


def test_what_existed_before_is_named_once(upstream):
    upstream.write("POST", "global/networks", {"name": "old", "autoCreateSubnetworks": True})
    upstream.pass_time(60)
    upstream.exchanges.clear()
    make_vm(upstream, "old")
    make_group(upstream, "old")
    upstream.call("GET", "global/networks/old")
    upstream.write("POST", f"{ZONE}/disks", {"name": "new", "sizeGb": "10"})
    upstream.call("GET", f"{ZONE}/disks")
    result = upstream.verify()
    assert result.exit_code == 0, result.output
    assert result.output.count("projects/") == result.output.count("networks/old") == 1


def test_a_hidden_value_matches_any(upstream):
    make_vm(upstream)["cpuPlatform"] = f"gcefleet+hidden+secret+{1:019}A="
    assert upstream.verify().exit_code == 0


def test_comparing_nothing_is_no_agreement(upstream):
    result = upstream.verify()
    assert (result.exit_code, "Nothing was verified" in result.output) == (1, True)


@pytest.mark.parametrize("text", [None, "", "{}", '{"gcefleet_cassette": 2}', '{"gcefleet_cassette": 1}\n[]'])
def test_unreadable_input_exits_2(tmp_path, text):
    if text is not None:
        (tmp_path / "bad").write_text(text)
    result = CliRunner().invoke(command, ["--verify", str(tmp_path / "bad")], catch_exceptions=False)
    assert (result.exit_code, "bad" in result.output) == (2, True)


@pytest.mark.long
def test_bodies_of_any_shape_get_a_verdict(upstream):
    fleet(upstream)
    intact, chance = upstream.exchanges, random.Random(1)
    for _ in range(25):
        upstream.exchanges = copy.deepcopy(intact)
        for exchange in chance.sample(upstream.exchanges, 12):
            side = chance.choice(["request", "response"])
            junk = chance.choice([None, 7, "projects/x", [], [1, None], {"a": {}}, "\ud800"])
            if isinstance(exchange[side], dict) and exchange[side] and chance.random() < 0.8:
                exchange[side][chance.choice(sorted(exchange[side]))] = junk
            else:
                exchange[side] = junk
        assert upstream.verify().exit_code in (0, 1)
