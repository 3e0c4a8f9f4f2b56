"""A group and its members, zonal or regional, for the in-process tests."""

import pytest

from tests.support.cloud import IN_REGION, IN_ZONE
from tests.support.terraform import PROJECT, REGION, ZONE

OPPORTUNISTIC = {"type": "OPPORTUNISTIC", "minimal_action": "REFRESH"}
PROACTIVE = {"type": "PROACTIVE", "minimal_action": "REPLACE", "replacement_method": "RECREATE"}
BULK_MODE = {"target_size_policy": [{"mode": "BULK"}]}


def metadata(**items):
    return [{"metadata": items}]


def named(*names, **states):
    """The `instances` of a bulk resource."""
    return [{"name": name} for name in names] + [{"name": name, "preserved_state": s} for name, s in states.items()]


def summaries(diagnostics):
    """A warning of disruption is known by its heading."""
    return [each.summary.partition(": ")[0] for each in diagnostics]


class Site:
    def __init__(self, driver, cloud, regional):
        self.driver, self.cloud, self.regional = driver, cloud, regional
        self.prefix = "region_" if regional else ""
        self.location, self.scope = (REGION, IN_REGION) if regional else (ZONE, IN_ZONE)
        self.path = f"{self.scope}/instanceGroupManagers/db"
        self.api = "regionInstanceGroupManagers" if regional else "instanceGroupManagers"
        self.in_group = {f"{self.prefix}instance_group_manager": "db"}
        self.first_template = self.template("first")

    def template(self, name, image="debian-12"):
        source = f"projects/debian-cloud/global/images/family/{image}"
        properties = {
            "machineType": "n2-standard-2",
            "disks": [
                {"boot": True, "autoDelete": True, "deviceName": "boot", "initializeParams": {"sourceImage": source}}
            ],
            "networkInterfaces": [{"network": "global/networks/default"}],
        }
        self.cloud.write("POST", "global/instanceTemplates", {"name": name, "properties": properties})
        return f"projects/{PROJECT}/global/instanceTemplates/{name}"

    def outdate(self, group):
        """Leaves every member with a template change that only a new VM can take."""
        group.edit(version=[{"instance_template": self.template("second", "debian-11")}])

    def leave_limits_to_the_apply(self):
        """As when a plan cannot foresee what a config takes."""
        self.driver.configure(ignore_rules=["config-needs-more-than-allowed"])

    def internal_ip(self, name):
        self.cloud.write("POST", f"{IN_REGION}/addresses", {"name": name, "addressType": "INTERNAL"})
        return [{"internal_ip": [{"interface_name": "nic0", "ip_address": [{"address": name}]}]}]

    def policy(self, policy):
        return [policy | ({"instance_redistribution_type": "NONE"} if self.regional else {})]

    def group_config(self, **more):
        config = {
            "name": "db",
            "base_instance_name": "db",
            "version": [{"instance_template": self.first_template}],
            "update_policy": self.policy(OPPORTUNISTIC),
        }
        if self.regional:
            config |= {"distribution_policy_zones": [ZONE], "distribution_policy_target_shape": "ANY_SINGLE_ZONE"}
        return config | more

    def resource(self, kind):
        return self.driver.resource(self.prefix + kind)

    def group(self, **more):
        return self.driver.create(f"{self.prefix}instance_group_manager", **self.group_config(**more))

    def single(self, name, **more):
        return self._settled("per_instance_config", name=name, **more)

    def bulk(self, instances, **more):
        return self._settled("bulk_per_instance_config", instances=instances, **more)

    def _settled(self, kind, **config):
        resource = self.driver.create(self.prefix + kind, **self.in_group, **config)
        self.cloud.get(self.path)
        return resource

    def behind_our_back(self, verb, body):
        self.cloud.write("POST", f"{self.path}/{verb}", body)

    def metadata_of(self, name):
        return {item["key"]: item["value"] for item in self.cloud.vms()[name]["metadata"]["items"]}

    def limits_sent(self):
        return [call.body["mostDisruptiveAllowedAction"] for call in self.cloud.calls("applyUpdatesToInstances")]


def site_fixture():
    @pytest.fixture(params=["zonal", "regional"])
    def site(request, driver, cloud):
        return Site(driver, cloud, request.param == "regional")

    return site
