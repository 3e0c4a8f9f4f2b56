"""A disk that exists apart from the template that attaches it, and that Google would delete with a member's VM."""

import pytest

from gcefleet.provider.state import State
from tests.support.cloud import IN_ZONE
from tests.support.group_site import Site, metadata, summaries

DATA = f"{IN_ZONE}/disks/data"


@pytest.fixture
def site(driver, cloud):
    return Site(driver, cloud, False)


@pytest.fixture
def version(site, cloud):
    cloud.write("POST", f"{IN_ZONE}/disks", {"name": "data", "sizeGb": "10"})
    properties = cloud.get(site.first_template.split("/", 2)[2])["properties"]
    properties["disks"].append({"source": "data", "mode": "READ_ONLY", "autoDelete": True})
    cloud.write("POST", "global/instanceTemplates", {"name": "attaching", "properties": properties})
    return [{"instance_template": site.first_template.rpartition("/")[0] + "/attaching"}]


def test_it_outlives_a_member_that_an_edit_of_its_config_recreates(site, cloud, emulator, version):
    site.group(version=version)
    member = site.single("a", minimal_action="REPLACE", preserved_state=metadata(k="1"))
    before = cloud.vm_ids()

    member.edit(preserved_state=metadata(k="2"))

    emulator.settle()
    assert (cloud.vm_ids() != before, len(cloud.get(DATA)["users"])) == (True, 1)


@pytest.mark.parametrize(("is_readable", "may_list"), [(True, True), (False, True), (False, False)])
def test_it_goes_with_the_group_unless_it_may_be_a_resource(
    site, cloud, emulator, monkeypatch, version, is_readable, may_list
):
    monkeypatch.setattr(State, "held", {} if is_readable else None)
    group = site.group(version=version, target_size=2)
    if not may_list:
        emulator.fail("instances.list", 403, "forbidden")
    emulator.settle()

    said = summaries(group.destroy().warnings)

    left = [each["name"] for each in cloud.get(f"{IN_ZONE}/disks").get("items", [])]
    assert (left, "Disks were kept" in said) == (([], False) if is_readable else (["data"], True))
