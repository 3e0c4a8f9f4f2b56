"""The requests that the table of rules is made of. Each takes a client and the part that the rule is about."""

from tests.emulator.lone_vms import Vm, machine
from tests.emulator.support import NO_REPAIRS, REGION, ZONE, ManagedGroup, vm_properties

RESERVED = {"count": 1, "instanceProperties": {"machineType": "n2-standard-2"}}


class OperationFailedError(Exception):
    def __init__(self, operation):
        super().__init__(operation["error"]["errors"][0]["message"])
        self.operation = operation


def post(api, path, body=None, **query):
    operation = api.wait(api.call("POST", path, body, **query))
    if "error" in operation:
        raise OperationFailedError(operation)


def policy(api, fields, name="policy", region=REGION):
    return api.insert(f"{region}/resourcePolicies", name=name, **fields)


def _properties(api, fields):
    """`placements` and `reservation` stand for resources that have to be made first."""
    fields = dict(fields)
    if "reservation" in fields:
        reservation(api, fields.pop("reservation"))
    for index, placement in enumerate(fields.pop("placements", [])):
        policy(api, {"groupPlacementPolicy": placement}, f"placement-{index}")
        fields["resourcePolicies"] = [*fields.get("resourcePolicies", []), f"placement-{index}"]
    return vm_properties(**fields)


def template(api, fields):
    """A regional one, because a global one cannot know which resource policies it means."""
    return api.template(REGION, **_properties(api, fields))


def vm(api, fields):
    """The same fields as a template's, with URLs for names."""
    body = _properties(api, fields)
    body["machineType"] = machine(body["machineType"])
    body["resourcePolicies"] = [f"{REGION}/resourcePolicies/{name}" for name in body.get("resourcePolicies", [])]
    body["guestAccelerators"] = [
        gpu | {"acceleratorType": f"{ZONE}/acceleratorTypes/{gpu['acceleratorType']}"}
        for gpu in body.get("guestAccelerators", [])
    ]
    body["disks"] = [_with_url(disk) for disk in body["disks"]]
    post(api, f"{ZONE}/instances", body | {"name": "vm"})


def _with_url(disk):
    params = disk["initializeParams"]
    if "diskType" not in params:
        return disk
    return disk | {"initializeParams": params | {"diskType": f"{ZONE}/diskTypes/{params['diskType']}"}}


def vm_with_policy_in(api, region):
    Vm.create(
        api, resourcePolicies=[policy(api, {"groupPlacementPolicy": {"availabilityDomainCount": 2}}, region=region)]
    )


def stop(api, case):
    fields, query = case
    vm(api, fields)
    post(api, f"{ZONE}/instances/vm/stop", **query)


def reservation(api, fields):
    fields = dict(fields)
    if "placement" in fields:
        fields["resourcePolicies"] = {"p": policy(api, {"groupPlacementPolicy": fields.pop("placement")})}
    for name in fields.pop("names", ["r"]):
        post(api, f"{ZONE}/reservations", {"name": name, "specificReservation": RESERVED} | fields)


def group(api, fields):
    """`vms` is the template's part, `canary` the size of a second version, and `then` the calls that follow."""
    fields = dict(fields)
    scope, calls = fields.pop("scope", ZONE), fields.pop("then", [])
    first = template(api, fields.pop("vms", {}))
    if "canary" in fields:
        fields["versions"] = _versions(first, fields.pop("canary"))
    if fields.pop("workload", False):
        fields["resourcePolicies"] = _workload(api)
    made = ManagedGroup.create(api, scope, first, **fields)
    for call, *arguments in calls:
        call(made, *arguments)


def queueing_group(api, fields):
    """One that takes resize requests, and has no capacity for them."""
    api.world.capacity.limit("us-central1-a", "n2", 0)
    fit = {"vms": {"scheduling": {"onHostMaintenance": "TERMINATE"}}, "instanceLifecyclePolicy": NO_REPAIRS}
    group(api, fit | {"then": [(request, {"resizeBy": 1})]} | fields)


def bulk_insert(api, fields):
    fields = dict(fields)
    post(
        api,
        f"{fields.pop('scope', ZONE)}/instances/bulkInsert",
        {"count": 2, "instanceProperties": vm_properties()} | fields,
    )


def _versions(reference, size):
    return [
        {"name": "a", "instanceTemplate": reference},
        {"name": "b", "instanceTemplate": reference, "targetSize": size},
    ]


def _workload(api):
    return {"workloadPolicy": policy(api, {"workloadPolicy": {"type": "HIGH_THROUGHPUT"}}, "workload")}


# The calls that may follow the making of a group.


def autoscale(made, mode="ON"):
    scaling = {"minNumReplicas": 0, "maxNumReplicas": 9, "mode": mode}
    scope = made.path.rpartition("/instanceGroupManagers")[0]
    made.api.insert(f"{scope}/autoscalers", name="scaler", target=made.path, autoscalingPolicy=scaling)


def patch(made, fields):
    made.patch(**fields)


def add(made, name, metadata=None):
    made.add(name, metadata=metadata or {})


def add_workload(made):
    made.patch(resourcePolicies=_workload(made.api))


def add_version(made):
    made.patch(versions=_versions(made.get()["instanceTemplate"], {"fixed": 1}))


def request(made, fields):
    made.api.insert(f"{made.path}/resizeRequests", name="request", **fields)


def cancel_request(made):
    made.api.write("POST", f"{made.path}/resizeRequests/request/cancel")


def delete_request(made):
    made.api.write("DELETE", f"{made.path}/resizeRequests/request")


def limit(made, vms):
    made.api.world.capacity.limit("us-central1-a", "n2", vms)
    made.api.settle()


def apply(made, allowed):
    made.api.settle()
    made.patch(instanceTemplate=made.api.template(machineType="n2-standard-4"))
    made.apply(mostDisruptiveAllowedAction=allowed)


def delete_template(made):
    made.api.write("DELETE", f"{REGION}/instanceTemplates/template-0")


def delete_group(made):
    made.api.write("DELETE", made.path)


def expect_vms(made, count):
    made.api.settle()
    assert made.get()["currentActions"]["none"] == count
