import pytest

from tests.emulator.support import ZONE, ManagedGroup

pytestmark = pytest.mark.more_gcloud


def test_bulk_create_reports_its_vms(gcloud):
    answer = gcloud("instances bulk create --name-pattern n-## --count 2 --region us-central1 --machine-type e2-small")
    assert sorted(vm["name"] for vm in answer["instances"]) == ["n-01", "n-02"]


def test_standby_iam_and_project_metadata(gcloud, api):
    group = ManagedGroup.create(api, targetSize=1)
    (name,) = group.vms()
    gcloud(f"instance-groups managed stop-instances g --instances {name}")
    assert group.vms()[name]["status"] == "TERMINATED"
    gcloud(f"instances add-iam-policy-binding {name} --member user:a@example.com --role roles/compute.viewer")
    assert api.get(f"{ZONE}/instances/{name}/getIamPolicy")["bindings"][0]["members"] == ["user:a@example.com"]
    gcloud("project-info add-metadata --metadata k=v")
    assert api.get("projects/p")["commonInstanceMetadata"]["items"] == [{"key": "k", "value": "v"}]
