"""Projects, IAM policies, images, global addresses and operations."""

import pytest

from tests.emulator.lone_vms import Vm
from tests.emulator.support import REGION, ZONE, RefusedError, relative

VIEWER = {"role": "roles/compute.viewer", "members": ["user:a@example.com"]}


def test_common_metadata_is_locked_by_its_fingerprint(api):
    body = api.get("projects/p")["commonInstanceMetadata"] | {"items": [{"key": "k", "value": "v"}]}
    assert "/global/operations/" in api.write("POST", "setCommonInstanceMetadata", body)["selfLink"]
    assert api.get("projects/p")["commonInstanceMetadata"]["items"] == body["items"]
    assert "items" not in api.get("projects/q")["commonInstanceMetadata"]
    with pytest.raises(RefusedError, match="412"):
        api.call("POST", "setCommonInstanceMetadata", body)


def test_the_default_tier_reaches_addresses_and_vms(api):
    api.write("POST", "setDefaultNetworkTier", {"networkTier": "STANDARD"})
    vm = Vm.create(api, networkInterfaces=[{"accessConfigs": [{}]}])
    address = api.get(api.insert(f"{REGION}/addresses", name="ip"))
    assert address["networkTier"] == vm.nic()["accessConfigs"][0]["networkTier"] == "STANDARD"


def test_usage_export_is_turned_on_and_off(api):
    api.write("POST", "setUsageExportBucket", {"bucketName": "gs://usage"})
    assert api.get("projects/p")["usageExportLocation"] == {"bucketName": "gs://usage", "reportNamePrefix": "usage_gce"}
    api.write("POST", "setUsageExportBucket", {})
    assert "usageExportLocation" not in api.get("projects/p")


def test_shared_vpc(api):
    guest = {"xpnResource": {"id": "q", "type": "PROJECT"}}
    with pytest.raises(RefusedError, match="not a shared VPC host"):
        api.call("POST", "enableXpnResource", guest)
    api.write("POST", "enableXpnHost")
    api.write("POST", "enableXpnResource", guest)
    assert api.get("getXpnResources")["resources"] == [guest["xpnResource"]]
    assert (
        api.call("POST", "listXpnHosts", {})["items"] == [api.get("projects/q/getXpnHost")] == [api.get("projects/p")]
    )
    with pytest.raises(RefusedError, match="resourceInUse"):
        api.call("POST", "disableXpnHost")
    api.write("POST", "disableXpnResource", guest)
    api.write("POST", "disableXpnHost")
    assert api.get("projects/q/getXpnHost") == {}
    usable = api.get("aggregated/subnetworks/listUsable", filter="ipCidrRange = 10.128.0.0/20")["items"]
    assert [relative(each["subnetwork"]) for each in usable] == [f"projects/p/{REGION}/subnetworks/default"]


def test_a_policy_is_locked_by_its_etag_and_goes_with_its_resource(api):
    disk = api.insert(f"{ZONE}/disks", name="d")
    empty = api.get(f"{disk}/getIamPolicy")
    change = {"policy": empty | {"bindings": [VIEWER]}}
    assert api.call("POST", f"{disk}/setIamPolicy", change) == api.get(f"{disk}/getIamPolicy") != empty
    with pytest.raises(RefusedError, match="409 aborted"):
        api.call("POST", f"{disk}/setIamPolicy", change)
    asked = {"permissions": ["compute.disks.get"]}
    assert api.call("POST", f"{disk}/testIamPermissions", asked) == asked
    api.write("DELETE", disk)
    assert api.get(f"{api.insert(f'{ZONE}/disks', name='d')}/getIamPolicy") == empty


@pytest.mark.parametrize(
    "binding", [{"role": "viewer"}, {"members": ["a@example.com"]}, {"members": []}, {"condition": {"expression": "x"}}]
)
def test_bad_bindings(api, binding):
    with pytest.raises(RefusedError, match=r"400.*resource\.policy"):
        api.call("POST", f"{REGION}/subnetworks/default/setIamPolicy", {"policy": {"bindings": [VIEWER | binding]}})


def test_images_from_a_disk_and_a_snapshot(api):
    disk = Vm.create(api)["disks"][0]["source"]
    with pytest.raises(RefusedError, match="resourceInUse"):
        api.insert("global/images", name="a", sourceDisk=disk)
    api.write("POST", "global/images", {"name": "a", "sourceDisk": disk}, forceCreate=True)
    image = api.insert(
        "global/images", name="b", sourceSnapshot=api.insert("global/snapshots", name="s", sourceDisk=disk)
    )
    assert api.get(image)["licenses"] == api.get(relative(disk))["licenses"]
    api.write("PATCH", image, {"family": "golden"})
    assert api.get(f"{ZONE}/imageFamilyViews/golden")["image"] == api.get(image)
    with pytest.raises(RefusedError, match="cannot be changed"):
        api.call("PATCH", image, {"diskSizeGb": 99})


def test_global_addresses(api):
    internal = {"addressType": "INTERNAL", "network": "global/networks/default"}
    for name, fields in {
        "a": {},
        "b": {"ipVersion": "IPV6"},
        "c": internal | {"purpose": "PRIVATE_SERVICE_CONNECT", "address": "172.16.0.5"},
        "d": internal | {"purpose": "VPC_PEERING", "prefixLength": 16},
    }.items():
        api.insert("global/addresses", name=name, **fields)
    a, b, c, d = (each["address"] for each in api.get("aggregated/addresses")["items"]["global"]["addresses"])
    assert (a[:7], b[:9], c, d) == ("198.18.", "2001:db8:", "172.16.0.5", "172.17.0.0")
    with pytest.raises(RefusedError, match="global address cannot"):
        Vm.create(api, networkInterfaces=[{"accessConfigs": [{"natIP": a}]}])
    api.write("POST", "global/addresses/a/move", {"destinationAddress": "projects/q/global/addresses/z"})
    assert api.get("projects/q/global/addresses/z")["address"] == a
    for name in "bcd":
        api.write("DELETE", f"global/addresses/{name}")
    assert api.names("global/addresses") == []


def test_deleting_an_operation_does_not_stop_its_work(api, emulator):
    operation = api.call("DELETE", api.insert(f"{ZONE}/disks", name="d"))
    assert api.call("DELETE", relative(operation["selfLink"])) == {}
    emulator.settle()
    assert operation["name"] not in api.names(f"{ZONE}/operations")
    assert api.names(f"{ZONE}/disks") == []
