"""Hostile calls of any method, made from the discovery digest, and a furnished project to aim them at."""

import json

from gcefleet.emulator.api import Emulator
from gcefleet.emulator.discovery import Enum, ListOf, MapOf, Object, load
from gcefleet.emulator.fleet.controller import settle
from tests.emulator.support import IMAGE, NO_REPAIRS, REGION, ZONE, vm_properties

API = load("beta")
VM = vm_properties(machineType=f"{ZONE}/machineTypes/n2-standard-2", networkInterfaces=[{"accessConfigs": [{}]}])
SHAPE = {"instanceProperties": {"machineType": "n2-standard-2"}}
_QUEUEABLE = {
    "scheduling": {"onHostMaintenance": "TERMINATE"},
    "reservationAffinity": {"consumeReservationType": "NO_RESERVATION"},
}
_CONFIGS = [{"name": "member"}]
_REGIONAL_CONFIGS = [{"name": "regional-member"}]
_IN_A_NETWORK = {"network": "global/networks/a"}
TEMPLATE = "global/instanceTemplates/a"

# A valid body for each request schema that needs more than a name, in an order in which they can be inserted.
VALID = {
    "Network": {"autoCreateSubnetworks": False},
    "Subnetwork": {"network": "global/networks/a", "ipCidrRange": "10.0.0.0/24"},
    "Firewall": {"allowed": [{"IPProtocol": "tcp"}]},
    "HealthCheck": {"type": "TCP", "tcpHealthCheck": {"port": 80}},
    "InstanceTemplate": {"properties": vm_properties(**_QUEUEABLE)},
    "Instance": VM,
    "Disk": {"sizeGb": 200},
    "Image": {"sourceImage": IMAGE, "family": "a"},
    "Snapshot": {"sourceDisk": f"{ZONE}/disks/a"},
    "InstanceGroupManager": {"instanceTemplate": TEMPLATE, "targetSize": 1, "instanceLifecyclePolicy": NO_REPAIRS},
    "InstanceGroupManagerResizeRequest": {"resizeBy": 1, "requestedRunDuration": {"seconds": 3600}},
    "Autoscaler": {"autoscalingPolicy": {"maxNumReplicas": 2}},
    "Reservation": {"specificReservation": SHAPE | {"count": 1}},
    "FutureReservation": {
        "specificSkuProperties": SHAPE | {"totalCount": 1},
        "timeWindow": {"startTime": "2099-01-01T00:00:00Z", "duration": {"seconds": 864_000}},
    },
    "NetworkEndpointGroup": {"defaultPort": 80},
    "BackendService": {
        "healthChecks": ["global/healthChecks/a"],
        "backends": [{"group": f"{ZONE}/networkEndpointGroups/a"}],
    },
    "UrlMap": {"defaultService": "global/backendServices/a"},
    "TargetHttpProxy": {"urlMap": "global/urlMaps/a"},
    "ForwardingRule": {"target": "global/targetHttpProxies/a"},
    "SslCertificate": {"certificate": "c", "privateKey": "k"},
    "Router": _IN_A_NETWORK | {"nats": [{"name": "a"}], "bgpPeers": [{"name": "a"}]},
    "Route": {"destRange": "10.9.0.0/16", "nextHopIp": "10.0.0.9"},
    "VpnGateway": _IN_A_NETWORK,
    "VpnTunnel": {"vpnGateway": f"{REGION}/vpnGateways/a", "sharedSecret": "s"},
    "NetworkAttachment": {"subnetworks": [f"{REGION}/subnetworks/a"], "connectionPreference": "ACCEPT_MANUAL"},
    "ServiceAttachment": {"connectionPreference": "ACCEPT_MANUAL"},
    "MachineImage": {"sourceInstance": f"{ZONE}/instances/a"},
    "StoragePool": {"storagePoolType": "hyperdisk-balanced", "poolProvisionedCapacityGb": 10240},
    "FirewallPolicyRule": {"action": "allow"},
    "SecurityPolicyRule": {"action": "allow"},
    "NetworkEndpointGroupsAttachEndpointsRequest": {"networkEndpoints": [{"instance": "a"}]},
    "NetworksAddPeeringRequest": {"networkPeering": {"name": "a", "network": "global/networks/b"}},
    "BulkInsertInstanceResource": {"count": 1, "namePattern": "bulk-####", "instanceProperties": vm_properties()},
    "AttachedDisk": {"source": f"{ZONE}/disks/c"},
    "InstancesSetMachineTypeRequest": {"machineType": VM["machineType"]},
    "RegionDisksResizeRequest": {"sizeGb": 300},
    "DisksResizeRequest": {"sizeGb": 300},
    **{
        f"{scope}InstanceGroupManagers{verb}InstancesRequest": {"instances": [f"{ZONE}/instances/{member['name']}"]}
        for scope, [member] in (("", _CONFIGS), ("Region", _REGIONAL_CONFIGS))
        for verb in ("Abandon", "Delete", "Recreate", "Start", "Stop", "Suspend", "Resume")
    },
    **{
        f"InstanceGroupManagers{verb}PerInstanceConfigsReq": {"perInstanceConfigs": _CONFIGS}
        for verb in ("Update", "Patch")
    },
    **{
        f"RegionInstanceGroupManager{verb}InstanceConfigReq": {"perInstanceConfigs": _REGIONAL_CONFIGS}
        for verb in ("Update", "Patch")
    },
}
_BY_METHOD = {
    "regionDisks.insert": {"replicaZones": [ZONE, f"{REGION}-b".replace("regions", "zones")]},
    "autoscalers.insert": {"target": f"{ZONE}/instanceGroupManagers/b"},
    "regionAutoscalers.insert": {"target": f"{REGION}/instanceGroupManagers/b"},
    "regionInstanceGroupManagers.insert": {
        "distributionPolicy": {"targetShape": "ANY_SINGLE_ZONE", "zones": [{"zone": ZONE}]},
        "updatePolicy": {"instanceRedistributionType": "NONE"},
    },
}
_PARAMETERS = {
    "project": "p",
    "zone": "us-central1-a",
    "region": "us-central1",
    "machineType": "n2-standard-2",
    "diskType": "pd-ssd",
    "acceleratorType": "nvidia-l4",
    "networkInterface": "nic0",
    "deviceName": "persistent-disk-0",
    "accessConfig": "external-nat",
}
_NUMBERS = [0, 1, 2, -1, 2**31 - 1, 2**31 - 1, 2**63 - 1, -(2**63)]
_TEXTS = [
    *("a", "b", "c", "nic0", "external-nat", "persistent-disk-0", "10.128.0.9", "10.0.0.0/8", "::/0", "x/y", "/", "\0"),
    *("é²", "{0}", "-", "9" * 5000, "#" * 40, "9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00Z", "projects/p", ZONE),
]
_SYNTAX = ["name", "items", "labels.a", " eq ", " OR ", "NOT ", *"()/,*=<:'\"\\[é"]
_WRONG = [None, "", -1, 2**70, 1.5, 1e308, "junk", [], [None], [[]], {}, {"": {}}, True]


def leaves(shape, trail=(), within=()):
    """The way to each value that a request can set, with its shape. In a trail, 0 is a list and 1 a map."""
    match shape:
        case Object(schema) if schema not in within:
            yield trail, shape
            for name, field in API.fields(schema).items():
                if not field.output_only:
                    yield from leaves(field.shape, (*trail, name), (*within, schema))
        case ListOf(item):
            yield from leaves(item, (*trail, 0), within)
        case MapOf(value):
            yield from leaves(value, (*trail, 1), within)
        case _:
            yield trail, shape


class Fuzzer:
    """Calls the API without HTTP, for speed. `failures` has every call that was answered with a 500."""

    def __init__(self, random):
        self.random = random
        self.emulator = Emulator(strict=True)
        self.failures = {}
        self._links = []
        self._operations = {}  # The latest in each kind of scope.

    def call(self, verb, path, body=None, query=None):
        payload = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        status, answer = self.emulator.handle(verb, f"/compute/beta/{path}", query or {}, payload)
        if status == 500:
            self.failures.setdefault(answer["error"]["message"], (verb, path, query, body))
        if answer.get("kind") == "compute#operation" and "name" in answer:
            self._operations[path.split("/")[2]] = answer["name"]
        return status, answer

    def furnish(self, methods):
        """Inserts resources named a and b wherever a valid body is known or none is needed."""
        order = {schema: rank for rank, schema in enumerate(VALID)}
        for method in sorted(methods, key=lambda method: order.get(method.request, len(order))):
            for name in (
                ("abc" if method.request in ("Disk", "InstanceGroupManager") else "ab")
                if method.id.endswith(".insert")
                else ""
            ):
                path = self.path(method)
                if self.call("POST", path, self._valid_body(method, path) | {"name": name})[0] == 200:
                    self._links.append(f"{path}/{name}")
        for scope, configs in ((ZONE, _CONFIGS), (REGION, _REGIONAL_CONFIGS)):
            self.call("POST", f"projects/p/{scope}/instanceGroupManagers/c/createInstances", {"instances": configs})
        self.call("POST", f"projects/p/{ZONE}/instances/b/stop")
        self.settle()
        self._links += [vm["selfLink"] for vm in self.call("GET", f"projects/p/{ZONE}/instances")[1]["items"]]

    def settle(self):
        settle(self.emulator.world)

    def attack(self, method, leaf=None):
        """A call that is valid, as far as can be guessed, but for `leaf` and perhaps some parameters."""
        random = self.random
        path = self.path(method, names="abc" if random.random() < 0.9 else _TEXTS)
        query = {
            name: str(self._value(shape, name))
            for name, shape in method.query.items()
            if name in method.required or random.random() < (0.05 if leaf else 0.3)
        }
        if random.random() < 0.8:
            usable = _PARAMETERS | {"autoscaler": "a", "paths": leaf and leaf[0] and leaf[0][0]}
            query |= {name: usable[name] for name in method.query if usable.get(name)}
        if random.random() < 0.05:
            query[random.choice(["fields", "filter" if "filter" in method.query else "fields"])] = "".join(
                random.choices(_SYNTAX, k=random.randint(1, 6))
            )
        body = method.request and self._valid_body(method, path)
        if leaf:
            body = self._planted(body, *leaf)
        status, answer = self.call(method.verb, path, body, query)
        if status == 200 and answer.get("kind") == "compute#operation":
            # What was accepted must also finish, and be readable.
            for link in filter(None, (answer.get("selfLink"), answer.get("targetLink"))):
                self.call("GET", link.partition("/beta/")[2])
        return status

    def path(self, method, names="a"):
        segments = method.path.split("/")
        known = _PARAMETERS | {"operation": self._operations.get("".join(segments[2:3]))}
        return "/".join(known.get(s[1:-1]) or self.random.choice(names) if s[0] == "{" else s for s in segments)

    def _valid_body(self, method, path):
        fields = API.fields(method.request)
        body = VALID.get(method.request, {}) | _BY_METHOD.get(method.id, {})
        if method.verb == "POST" and "name" in fields:
            body = body | {"name": f"n{self.random.getrandbits(32)}"}
        if method.id.endswith(".createInstances"):
            body = {"instances": [{"name": f"n{self.random.getrandbits(32)}"}]}
        if not method.id.endswith(".insert"):
            status, now = self.call("GET", path if method.path.endswith("}") else path.rpartition("/")[0])
            if status == 200 and method.verb == "PUT":
                return now
            # Parts of a VM have fingerprints of their own.
            source = now.get(method.request.lower(), now)
            source = source.get("networkInterfaces", [{}])[0] if method.request == "NetworkInterface" else source
            body = body if method.verb == "POST" else {}
            body = body | {name: source[name] for name in fields if "ingerprint" in name and name in source}
        return body

    def _planted(self, node, trail, shape, name=""):
        if not trail:
            return self._value(shape, name)
        step, *rest = trail
        if step == 0:
            first = node[0] if isinstance(node, list) and node else None
            lengths = [1] * 12 + [2] * 3 + ([] if 0 in rest else [300])  # Long lists of long lists would be gigabytes.
            return [self._planted(first, rest, shape, name)] * self.random.choice(lengths)
        node = node if isinstance(node, dict) else {}
        key, name = (self.random.choice(_TEXTS), name) if step == 1 else (step, step)
        return node | {key: self._planted(node.get(key), rest, shape, name)}

    def _value(self, shape, name):
        random = self.random
        if random.random() < 0.1:
            return random.choice(_WRONG)
        match shape:
            case Object(schema):
                fields = API.fields(schema).items()
                return {
                    key: self._value(field.shape, key) for key, field in fields if random.random() < 2 / len(fields)
                }
            case ListOf(item):
                return [self._value(item, name)]
            case MapOf(value):
                return {random.choice(_TEXTS): self._value(value, name)}
            case Enum(values):
                return random.choice(values)
        if shape.format == "boolean":
            return random.random() < 0.5
        if "int" in shape.format or shape.format in ("float", "double"):
            return random.choice(_NUMBERS)
        stem = name.lower().removeprefix("source").rstrip("sy")
        fitting = [link for link in self._links if stem in link.split("/")[-2].lower()]
        return random.choice(random.choice([_TEXTS, _TEXTS, fitting or _TEXTS, fitting or self._links]))
