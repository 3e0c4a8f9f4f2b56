import pytest

from tests.emulator.direct import Direct
from tests.emulator.lone_vms import TERMINATE, Vm, gpus, vm_body
from tests.emulator.support import FLEX_START, NO_REPAIRS, REGION, ZONE, ManagedGroup

SPOT = {"provisioningModel": "SPOT"}


@pytest.fixture
def api():
    return Direct()


def insert(api, name, collection=f"{ZONE}/instances", **fields):
    return api.attempt(collection, vm_body(name, **fields))


def usage(api):
    return {quota["metric"]: (quota["usage"], quota["limit"]) for quota in api.get(REGION).get("quotas", [])}


@pytest.mark.parametrize(
    ("metric", "each", "fields"),
    [
        ("INSTANCES", 1, {}),
        ("CPUS", 4, {"shape": "e2-standard-4"}),
        ("CPUS", 6, {"shape": "custom-6-23040"}),
        ("N2_CPUS", 2, {}),
        ("N2_CPUS", 2, {"scheduling": SPOT}),
        ("PREEMPTIBLE_CPUS", 2, {"scheduling": SPOT}),
        ("CPUS_PER_VM_FAMILY:C4", 8, {"shape": "c4-standard-8"}),
        ("NVIDIA_L4_GPUS", 2, {"shape": "g2-standard-24", "scheduling": TERMINATE}),
        (
            "NVIDIA_T4_GPUS",
            1,
            {"shape": "n1-standard-2", "scheduling": SPOT, "guestAccelerators": gpus("nvidia-tesla-t4")},
        ),
        ("GPUS_PER_GPU_FAMILY:NVIDIA_H100", 8, {"shape": "a3-highgpu-8g", "scheduling": TERMINATE}),
        ("PREEMPTIBLE_NVIDIA_H100_GPUS", 8, {"shape": "a3-highgpu-8g", "scheduling": FLEX_START}),
    ],
)
def test_a_quota_admits_what_fits_and_is_given_back(api, metric, each, fields):
    api.world.quota.limit("us-central1", metric, 2 * each - 1)
    assert insert(api, "a", **fields) is None
    error = insert(api, "b", **fields)
    assert error["code"] == "QUOTA_EXCEEDED"
    name = metric.partition(":")[0]
    assert error["message"] == f"Quota '{name}' exceeded.  Limit: {2 * each - 1}.0 in region us-central1."
    assert api.names(f"{ZONE}/instances") == api.names(f"{ZONE}/disks") == ["a"]
    api.write("DELETE", f"{ZONE}/instances/a")
    assert insert(api, "b", **fields) is None


def test_the_operation_says_which_quota(api):
    api.world.quota.limit("us-central1-a", "cpus_per_vm_family:c4", 0)
    operation = api.wait(api.call("POST", f"{ZONE}/instances", vm_body(shape="c4-standard-8")))
    assert operation["httpErrorStatusCode"] == 403
    assert operation["error"]["errors"][0]["errorDetails"][0]["quotaInfo"] == {
        "metricName": "compute.googleapis.com/cpus_per_vm_family",
        "limitName": "CPUS-PER-VM-FAMILY-per-project-zone",
        "dimensions": {"zone": "us-central1-a", "vm_family": "C4"},
        "limit": 0,
    }


def test_pools_and_projects_are_apart(api):
    for metric, value in (("CPUS", 0), ("N2_CPUS", 2), ("PREEMPTIBLE_CPUS", 2)):
        api.world.quota.limit("us-central1", metric, value)
    assert insert(api, "standard") is None
    assert insert(api, "spot", scheduling=SPOT) is None
    assert insert(api, "elsewhere", f"projects/q/{ZONE}/instances") is None
    assert usage(api) == {"CPUS": (0, 0), "N2_CPUS": (2, 2), "PREEMPTIBLE_CPUS": (2, 2)}


def test_a_stopped_vm_is_an_instance_without_cpus(api):
    vm = Vm.create(api)
    api.world.quota.limit("us-central1", "INSTANCES", 1)
    api.world.quota.limit("us-central1", "N2_CPUS", 0)
    vm.do("stop")
    assert usage(api) == {"INSTANCES": (1, 1), "N2_CPUS": (0, 0)}
    assert "N2_CPUS" in api.attempt(f"{vm.path}/start")["message"]
    api.world.quota.limit("us-central1", "N2_CPUS", None)
    assert api.attempt(f"{vm.path}/start") is None


def test_a_stockout_within_quota_is_a_stockout(api):
    api.world.quota.limit("us-central1", "N2_CPUS", 100)
    api.world.capacity.limit("us-central1-a", "n2", 0)
    assert insert(api, "a")["code"] == "ZONE_RESOURCE_POOL_EXHAUSTED"


def test_a_reservation_is_charged_in_place_of_its_vms(api):
    def reserve(name, count):
        sku = {"count": count, "instanceProperties": {"machineType": "n2-standard-2"}}
        return api.attempt(f"{ZONE}/reservations", {"name": name, "specificReservation": sku})

    api.world.quota.limit("us-central1", "N2_CPUS", 4)
    assert reserve("large", 3)["code"] == "QUOTA_EXCEEDED"
    assert reserve("r", 2) is None
    assert insert(api, "a") is None
    assert usage(api) == {"N2_CPUS": (4, 4)}
    api.write("DELETE", f"{ZONE}/reservations/r")
    assert usage(api) == {"N2_CPUS": (2, 4)}


def test_a_group_fills_its_quota_and_carries_on_when_it_is_raised(api):
    api.world.quota.limit("us-central1", "N2_CPUS", 4)
    group = ManagedGroup.create(api, targetSize=3)
    assert len(group.vms()) == 2
    assert [item["error"]["code"] for item in api.get(f"{group.path}/listErrors")["items"]] == ["QUOTA_EXCEEDED"]
    api.world.quota.limit("us-central1", "N2_CPUS", 6)
    assert len(group.vms()) == 3


def test_a_resize_request_waits_whole_for_quota(api):
    api.world.quota.limit("us-central1", "PREEMPTIBLE_NVIDIA_L4_GPUS", 1)
    template = api.template(machineType="g2-standard-4", scheduling=FLEX_START)
    group = ManagedGroup.create(api, template=template, instanceLifecyclePolicy=NO_REPAIRS)
    request = api.insert(f"{group.path}/resizeRequests", name="r", resizeBy=2)
    assert not group.vms()
    assert api.get(request)["status"]["lastAttempt"]["error"]["errors"][0]["code"] == "QUOTA_EXCEEDED"
    api.world.quota.limit("us-central1", "PREEMPTIBLE_NVIDIA_L4_GPUS", 2)
    assert len(group.vms()) == 2


@pytest.mark.parametrize(
    ("location", "metric", "value"),
    [
        ("us-central9", "CPUS", 1),
        ("us-central1", "CPU", 1),
        ("us-central1", "C4_CPUS", 1),
        ("us-central1", "CPUS_PER_VM_FAMILY:N2", 1),
        ("us-central1", "NVIDIA_H100_GPUS", 1),
        ("us-central1", "CPUS", -1),
    ],
)
def test_a_limit_that_could_never_bind_is_refused(api, location, metric, value):
    with pytest.raises(ValueError, match=r"Unknown|negative"):
        api.world.quota.limit(location, metric, value)
