"""What later releases of the official provider, and google-beta, have added to a template."""

import pytest

from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.templates.changes import gap_between
from tests.support.life_cycle import imported
from tests.support.template_configs import sent, template

IDENTITY = {"workload_identity_config": [{"identity": "ns/web/sa/front", "identity_certificate_enabled": True}]}
ALIASES = {"network_interface": [{"network": "default", "alias_ipv6_range": [{"ip_cidr_range": "/96"}]}]}
ATTACHMENT = {"network_attachment": "producer"}
ATTACHED = {"network_interface": [ATTACHMENT | {"enable_vpc_scoped_dns": True, "service_class_id": "gold"}]}

pytestmark = pytest.mark.parametrize("kind", ["instance_template", "region_instance_template"])


@pytest.mark.parametrize(
    ("added", "without", "key", "action"),
    [
        (IDENTITY, {}, "identityCertificateEnabled", "replace"),
        (ALIASES, {}, "aliasIpv6Ranges", "replace"),
        (ATTACHED, {"network_interface": [ATTACHMENT]}, "serviceClassId", "no-op"),
    ],
)
def test_each_is_sent_and_read_and_takes_a_new_vm(driver, cloud, kind, added, without, key, action):
    bare = driver.create(kind, **template(name="bare", **without))
    full = driver.create(kind, **template(**added))
    assert key in str(sent(cloud))
    assert full.plan().action == imported(driver, full, "web").plan().action == "no-op"
    assert full.plan(template(**without)).action == action

    old, new = (RESOURCES[full.type_name](each.state) for each in (bare, full))
    assert gap_between(old, new) == gap_between(new, old) == ("REPLACE", "REPLACE", tuple(added))


def test_what_an_older_provider_imported_without_them_is_not_replaced(driver, kind):
    full = driver.create(kind, **template(**IDENTITY, **ALIASES))
    del full.state["workload_identity_config"], full.state["network_interface"][0]["alias_ipv6_range"]
    assert driver.take_over(full).plan(template()).action == "no-op"


def test_the_standard_monitoring_unit_is_the_same_as_none(driver, kind):
    standard = template(advanced_machine_features=[{"performance_monitoring_unit": "STANDARD"}])
    assert driver.create(kind, **template()).plan(standard).action == "no-op"
