import json


def test_a_watch_waits_for_the_group_outlives_a_failure_and_only_reads(fleet, emulator):
    steps = [
        lambda: (fleet.group("web", 2), emulator.calls.clear()),
        lambda: fleet.control("fault", method="instanceGroupManagers.get", status=400, message="Hiccup."),
        lambda: None,
    ]
    result = fleet.watch(steps, "web", "--json")
    missing, found, failed, again = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 0
    assert "no managed group web" in missing["failure"]
    assert "Hiccup." in failed["failure"]
    assert found["groups"][0]["ready"] == again["groups"][0]["ready"] == 2
    methods = [call.method_id.rpartition(".")[2] for call in emulator.calls]
    assert set(methods) == {"aggregatedList", "get", "list", "listManagedInstances", "listErrors"}
    assert len(methods) == 10


def test_piped_output_has_only_what_changed(fleet, cloud):
    fleet.group("gpu", 1, template="flex")
    path = fleet.group("web", 1)
    steps = [
        lambda: fleet.control("advance", by="10m"),
        lambda: fleet.post(f"{path}/resize?size=3", None),
        lambda: cloud.write("DELETE", path),
    ]
    first, grown, gone = fleet.watch(steps).stdout.strip().split("\n\n")
    assert "time left" in first
    assert "3/3 ready" in grown
    assert "gpu" not in grown
    assert gone.endswith("/web: gone")


def test_a_watch_does_not_move_on_to_a_namesake(fleet, cloud):
    path = fleet.group("web", 0)
    steps = [lambda: (fleet.group("web", 0, "zones/us-east1-b"), cloud.write("DELETE", path))]
    last = json.loads(fleet.watch(steps, "web", "--json").stdout.splitlines()[-1])
    assert "Did you mean us-east1-b/web?" in last["failure"]
