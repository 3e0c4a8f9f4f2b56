"""An emulator in Google's place, a fleet to put in it, and ways to compare it with its copy."""

from contextlib import contextmanager

from gcefleet.commands.rehearsal.copying import copy_live
from gcefleet.emulator.cloning import listings
from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.links import Link
from tests.emulator.lone_vms import vm_body
from tests.emulator.support import BOOT_DISK, REGION, ZONE, Client, ManagedGroup, relative

SKU = {"instanceProperties": {"machineType": "c2-standard-4"}}
SUBNETWORK = f"{REGION}/subnetworks/inner"
NIC = {"subnetwork": SUBNETWORK, "accessConfigs": [{}]}
DATA_DISK = {"deviceName": "data", "initializeParams": {"diskSizeGb": 20}}
READS = ("listManagedInstances", "listPerInstanceConfigs", "listInstances", "listNetworkEndpoints")


def entry(kind="instance", mode="managed", **attributes):
    """Of the resources of a state file."""
    return {"mode": mode, "type": f"google_compute_{kind}", "name": "it", "instances": [{"attributes": attributes}]}


def copy(live, copied, *entries, **environment):
    """From one client's emulator to the other's. Also checks that the source saw no write."""
    source, target = live.emulator, copied.emulator
    source.calls.clear()
    try:
        return copy_live(
            list(entries) or [entry(project="p")],
            target,
            {"GOOGLE_COMPUTE_CUSTOM_ENDPOINT": source.endpoint} | environment,
        )
    finally:
        assert [call for call in source.calls if call.http_method != "GET" and not call.path.endswith(READS)] == []


@contextmanager
def frozen(*apis):
    """Or a read would move the clock."""
    for api in apis:
        api.emulator.control("clock", {"mode": "manual"})
    yield
    for api in apis:
        api.emulator.control("clock", {"mode": "jumping"})


def assert_same(live, copied):
    for version in ("v1", "beta"):
        with Client(live.emulator, version) as one, Client(copied.emulator, version) as other:
            theirs, ours = documents(one), documents(other)
        for path in theirs.keys() | ours.keys():
            assert ours.get(path) == theirs.get(path), f"{path}\n{ours.get(path)}\n{theirs.get(path)}"


def build_fleet(api):
    api.write("POST", "setCommonInstanceMetadata", {"items": [{"key": "enable-oslogin", "value": "TRUE"}]})
    network = api.insert("global/networks", name="vpc", autoCreateSubnetworks=False)
    api.insert(f"{REGION}/subnetworks", name="inner", network=network, ipCidrRange="10.1.0.0/24")
    api.insert("global/firewalls", name="ssh", network=network, allowed=[{"IPProtocol": "tcp", "ports": ["22"]}])
    check = api.insert("global/healthChecks", name="up", type="TCP", tcpHealthCheck={"port": 80})
    pool = api.insert(f"{REGION}/targetPools", name="front")
    api.insert(f"{REGION}/addresses", name="spare", addressType="INTERNAL", subnetwork=SUBNETWORK)
    ip = api.get(api.insert(f"{REGION}/addresses", name="door"))["address"]
    api.insert(f"{ZONE}/reservations", name="held", specificReservation=SKU | {"count": 3})
    disk = api.insert(f"{ZONE}/disks", name="data", sizeGb=10, labels={"tier": "db"})
    api.insert("global/snapshots", name="nightly", sourceDisk=disk)
    for name in ("golden-b", "golden-a"):
        api.insert("global/images", name=name, family="golden", sourceDisk=disk)

    nic = NIC | {"accessConfigs": [{"natIP": ip}], "aliasIpRanges": [{"ipCidrRange": "/28"}]}
    metadata = {"items": [{"key": "peer", "value": f"https://www.googleapis.com/compute/beta/projects/p/{disk}"}]}
    parts = {"networkInterfaces": [nic], "disks": [BOOT_DISK, {"source": disk}], "metadata": metadata}
    db = api.insert(f"{ZONE}/instances", **vm_body("db", "c2-standard-4", **parts))
    api.write("POST", api.insert(f"{ZONE}/instances", **vm_body("idle")) + "/stop")
    pets = api.insert(
        f"{ZONE}/instanceGroups", name="pets", network=network, namedPorts=[{"name": "sql", "port": 5432}]
    )
    api.write("POST", f"{pets}/addInstances", {"instances": [{"instance": db}]})

    old, new = (api.template(networkInterfaces=[NIC], labels={"v": v}) for v in "12")
    web = ManagedGroup.create(
        api,
        REGION,
        old,
        name="web",
        baseInstanceName="web-###",
        targetSize=6,
        targetPools=[pool],
        namedPorts=[{"name": "http", "port": 80}],
        autoHealingPolicies=[{"healthCheck": check}],
    )
    web.settled()
    canary = {"name": "canary", "instanceTemplate": new, "targetSize": {"fixed": 2}}
    web.patch(versions=[{"instanceTemplate": old}, canary])
    web.apply()

    policy = {"preservedState": {"disks": {"data": {}}, "internalIPs": {"nic0": {}}}}
    template = api.template(networkInterfaces=[NIC], disks=[BOOT_DISK, DATA_DISK])
    recreating = {"replacementMethod": "RECREATE"}
    kafka = ManagedGroup.create(api, ZONE, template, name="kafka", statefulPolicy=policy, updatePolicy=recreating)
    kafka.add("kafka-1", "kafka-2", metadata={"role": "broker"})
    kafka.settled()
    kafka.configure("kafka-2", metadata={"role": "leader"})
    kafka.patch(allInstancesConfig={"properties": {"labels": {"team": "data"}}})

    sizes = {"targetSize": 1, "targetStoppedSize": 1, "targetSuspendedSize": 1}
    ManagedGroup.create(api, ZONE, api.template(), name="warm", baseInstanceName="warm-#", **sizes)
    scaled = ManagedGroup.create(api, ZONE, old, name="scaled", baseInstanceName="scaled-#")
    api.insert(f"{ZONE}/autoscalers", name="scaler", target=scaled.path, autoscalingPolicy={"maxNumReplicas": 4})
    api.emulator.settle()


def build_surroundings(api):
    """Around the fleet: a load balancer of each kind, a NAT, a VPN, policies and a peering."""
    network, check = "global/networks/vpc", "global/healthChecks/up"
    endpoints = api.insert(f"{ZONE}/networkEndpointGroups", name="sql", network=network, defaultPort=5432)
    api.write("POST", f"{endpoints}/attachNetworkEndpoints", {"networkEndpoints": [{"instance": "db"}]})
    armor = api.insert("global/securityPolicies", name="armor")
    backends = [{"group": f"{REGION}/instanceGroups/web"}]
    service = api.insert("global/backendServices", name="site", backends=backends, healthChecks=[check])
    api.write("POST", f"{service}/setSecurityPolicy", {"securityPolicy": armor})
    api.write("POST", f"{service}/addSignedUrlKey", {"keyName": "first", "keyValue": "AAAA"})
    routing = api.insert("global/urlMaps", name="site", defaultService=service)
    proxy = api.insert("global/targetHttpProxies", name="site", urlMap=routing)
    front = api.insert("global/addresses", name="front")
    api.insert("global/forwardingRules", name="site", target=proxy, IPAddress=front, portRange="80")
    internal = {"loadBalancingScheme": "INTERNAL", "name": "sql"}
    inner = api.insert(f"{REGION}/backendServices", backends=[{"group": endpoints}], healthChecks=[check], **internal)
    api.insert(f"{REGION}/forwardingRules", backendService=inner, subnetwork=SUBNETWORK, ports=["5432"], **internal)
    nat = {"name": "out", "natIps": [api.insert(f"{REGION}/addresses", name="nat")]}
    router = api.insert(f"{REGION}/routers", name="edge", network=network, nats=[nat])
    api.write("POST", f"{router}/updateRoutePolicy", {"name": "in", "type": "ROUTE_POLICY_TYPE_IMPORT"})
    api.insert(
        "global/routes", name="via-db", network=network, destRange="10.7.0.0/16", nextHopInstance=f"{ZONE}/instances/db"
    )
    api.insert(f"{REGION}/vpnGateways", name="office", network=network)
    api.insert(f"{REGION}/notificationEndpoints", name="hook")
    api.insert("global/machineImages", name="db", sourceInstance=f"{ZONE}/instances/db")
    nodes = {"name": "own", "nodeTemplate": api.insert(f"{REGION}/nodeTemplates", name="own")}
    api.write("POST", f"{ZONE}/nodeGroups", nodes, initialNodeCount=2)
    policy = api.insert("global/firewallPolicies", name="base")
    api.write("POST", f"{policy}/addAssociation", {"attachmentTarget": network})
    api.write("POST", f"{network}/addPeering", {"name": "next", "peerNetwork": "global/networks/default"})


def documents(api, project="p"):
    """All that can be read of a project, by path. The fingerprint of a whole resource is the emulator's own."""
    found = {"project": api.get(f"projects/{project}"), "host": api.get(f"projects/{project}/getXpnHost")}
    links = api.emulator.within(lambda world: world.store.links_in(project))
    for link in (link for link in links if link.parent.name != "operations"):
        document = found[link] = api.get(link)
        if link.parent.name in ("instances", "instanceGroupManagers", "subnetworks"):
            del document["fingerprint"]
        for unordered in document.keys() & {"subnetworks", "users", "usedBy", "instances"}:
            document[unordered].sort(key=str)
        for listing in listings.within({"selfLink": link}, is_managed=False):
            found[listing.path] = api.call(listing.method.verb, listing.path)
    return found


def outcome(api):
    """What a change has come to, without the ids, times and IPs that each emulator draws for itself."""
    api.emulator.settle()
    return api.emulator.within(_outcome)


def _outcome(world):
    links = [link for link in world.store.links_in("p") if link.parent.name != "operations"]
    vms = {
        vm["selfLink"]: (
            vm["status"],
            vm["machineType"],
            vm.get("labels") or {},
            vm["metadata"]["items"],
            [disk.get("source") for disk in vm["disks"]],
        )
        for vm in world.store.everywhere("instances")
    }
    members = {
        member.link: (member.action, member.spec.version.template["selfLink"], member.config, member.from_policy)
        for group in world.groups.values()
        for member in group.members.values()
    }
    return {"links": sorted(links), "vms": vms, "members": members}


def ledgers(api):
    """What uses each resource, and what holds each IP."""

    def read(world):
        pools = {"external": world.external_ips} | {
            link: pool for link, pool in world.internal_ips.items() if link.project == "p"
        }
        users = {link: set(found) for link in world.store.links_in("p") if (found := world.store.users(link))}
        return users, {name: set(pool.held()) for name, pool in pools.items()}

    return api.emulator.within(read)


def vm_ids(api):
    api.emulator.settle()
    return api.emulator.within(lambda world: {vm["name"]: vm["id"] for vm in world.store.everywhere("instances")})


def tamper(api, path, change):
    """Make the source hold what only Google would."""
    link = Link(relative(path) if "projects/" in path else f"projects/p/{path}")
    api.emulator.within(lambda world: change(world.store.get(link)))


def intercept(api, monkeypatch, change):
    """`change` gets the path and the answer of each call, and may edit the answer or return another with its status."""
    inner = api.emulator._emulator
    handle = inner.handle

    def changed(http_method, path, *rest, **options):
        status, answer = handle(http_method, path, *rest, **options)
        return change(path, answer) or (status, answer)

    monkeypatch.setattr(inner, "handle", changed)


def deny(api, monkeypatch, part):
    refusal = 403, ApiError(403, "forbidden", "Required permission is missing.").as_response()
    intercept(api, monkeypatch, lambda path, _: refusal if part in path else None)
