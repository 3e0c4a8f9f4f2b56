"""Plans that Terraform and OpenTofu make, with the official provider and with ours."""

from pathlib import Path

from tests.commands.assets.running import data, run
from tests.commands.check.test_real_plans import maker, shown  # noqa: F401
from tests.support.terraform import PROJECT, REGION, ZONE


def test_a_real_plan(maker):  # noqa: F811
    maker.write(Path(__file__).with_name("main.tf").read_text())
    plan = shown(maker)
    found, result = data(plan), run(plan)
    assert "hunter2" not in result.output
    assert result.stderr == "Skipped 1 terraform_data: not a type of gcefleet's.\n"
    assert found["subnetworks/sub-0"]["network"] == f"projects/{PROJECT}/global/networks/net"
    assert "subnetwork" not in found["addresses/crossed-0"]  # The plan does not show the arithmetic in its index.

    [template] = [body for name, body in found.items() if name.startswith("instanceTemplates/placeholder-")]
    assert "name" not in template
    vm = found["instances/one"]
    for body in (template["properties"], vm):
        assert body["scheduling"]["provisioningModel"] == "FLEX_START"
        assert int(body["scheduling"]["maxRunDuration"]["seconds"]) == 3600
        assert body["reservationAffinity"] == {"consumeReservationType": "NO_RESERVATION"}
        assert body["labels"]["team"] == "ml"
        assert body["metadata"]["items"] == [{"key": "role", "value": "worker"}, {"key": "token"}]
        assert body["networkInterfaces"][0]["subnetwork"] == f"projects/{PROJECT}/regions/{REGION}/subnetworks/sub-1"
    assert vm["machineType"] == f"projects/{PROJECT}/zones/{ZONE}/machineTypes/g2-standard-4"
    assert vm["disks"][0]["initializeParams"]["diskType"] == f"projects/{PROJECT}/zones/{ZONE}/diskTypes/pd-standard"
    assert (vm["labels"]["own"], "description" in vm) == ("yes", False)

    bound = found["instances/bound"]
    assert bound["scheduling"]["provisioningModel"] == "RESERVATION_BOUND"
    assert bound["reservationAffinity"]["values"] == ["block"]
