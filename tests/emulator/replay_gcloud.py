"""Replays the traffic of gcloud's end-to-end tests, which write to groups and VMs, and compares the answers.

As in `replay.py`, what is left out, filled in or excused is decided from the recording, not from the emulator's answer.
"""

import json
import re
import shlex
from collections import defaultdict
from urllib.parse import parse_qsl, urlsplit

from gcefleet.commands.cassettes.verify.comparing import OF_AN_OPERATION, VOLATILE, leaves
from gcefleet.emulator.documents import clone, dig
from gcefleet.emulator.services import handlers
from tests.emulator.direct import Direct
from tests.emulator.lone_vms import vm_body
from tests.emulator.replay import PROJECT, UNSERVED, Exchange
from tests.emulator.support import IMAGE, RefusedError, relative, vm_properties

OF_GOOGLE = "it reads a public image or the recorded project's settings"
HOME = f"projects/{PROJECT}"
_MEMBER = re.compile(r"(?<=/instances/)(?:manager|mig-[-\w]+)-\w{4}$")
_ASSIGNED = re.compile(r"\b(natIP|IPAddress)$")
# These are held to changing exactly when the recorded ones change.
_TRACKED = re.compile(r"(^|\.)(id|targetId|\w*[fF]ingerprint)$")
# Fields that Google did not show yet in some or all of these recordings, and that are excused only where it did not.
_NEWER = (
    r"anagers.get (currentActions|status|updatePolicy|versions\[0\]|instanceLifecyclePolicy|standbyPolicy|target\w+Size"
    r"|targetSizePolicy|listManagedInstancesResults|distributionPolicy.targetShape)"
    r"|listManagedInstances .*\.(name|targetStatus|version.instanceTemplate)$"
    r"|\b(architecture|diskSizeGb|stackType|provisioningModel|last(Start|Stop)Timestamp|resourceStatus.scheduling)$"
    r"|^instances.\w+ (items\[0\].)?fingerprint|^instanceTemplates.get .*Interfaces\[0\].name"
    r"|^networks.get (networkFirewall|selfLinkWithId|routingConfig.bgp)|^machineTypes.get creationTimestamp"
    r"|^subnetworks.get (allowSubnetCidrRoutesOverlap|privateIpv6GoogleAccess|purpose)"
    r"|^networks.get peerings\[0\].(exchange|export|import|stackType)"
    r"|^forwardingRules.get (fingerprint|labelFingerprint|selfLinkWithId)|ackendServices.get usedBy"
)


def read(text):
    """Each line as an Exchange, or as the words of a command whose traffic was not kept."""
    text = text.replace("${projectId}", PROJECT).replace("/compute/alpha/", "/compute/beta/")
    text = re.sub(r"\$\{([-\w]+)\}", lambda match: match[1].replace("_", "-"), text)
    text = re.sub(r"images/family/debian-(9|10)\b", "images/family/debian-12", text)
    text = re.sub(r"%5Cb[^&]+%5Cb", "%5Cbinstance%5Cb", text)  # A filter that spells the VM's name out.
    text = re.sub(r"/compute/\w+/v1/", "/compute/v1/", text)  # A slip of whoever rewrote the links.
    lines = map(json.loads, text.splitlines())
    return [
        [word for word in shlex.split(line["unrecorded"])[2:] if word != "-q"]
        if "unrecorded" in line
        else Exchange(**line | {"response": line["response"] or {}})
        for line in lines
    ]


class Replay:
    def __init__(self, steps, report):
        self._steps, self._report = steps, report
        self._api = Direct("beta", strict=False)
        self._api.world.clock.mode = "manual"  # So that a read shows the group at work, as the recorded one does.
        self._pairs = defaultdict(dict)  # For ids and each kind of fingerprint: ours by the recorded one.
        self._chosen = {}  # The member that each of `instance1` and `instance2` stands for.
        self._operation = None
        self._manager_ids = {response["id"] for response in _reads_of_groups(steps)}

    def run(self):
        served = handlers(self._api.world)
        for index, step in enumerate(self._steps):
            if isinstance(step, list):
                self._stand_in_for(step)
            elif step.method_id not in served:
                self._report.skipped[UNSERVED] += 1
            elif step.method_id in ("images.getFromFamily", "projects.get"):
                self._report.skipped[OF_GOOGLE] += 1
            else:
                self._replay(index, step)

    def _replay(self, index, exchange):
        self._report.compared += 1
        try:
            status, answer = 200, self._send(index, exchange)
        except RefusedError as refusal:
            status, answer = refusal.document["error"]["code"], refusal.document
        if status != exchange.status:
            self._report.differences.append((exchange.method_id, "HTTP status", exchange.status, answer))
            return
        recorded, answered = _values(exchange.response), _values(answer)
        for path in sorted(recorded.keys() | answered.keys()):
            theirs, ours = recorded.get(path), answered.get(path)
            if self._agree(exchange, path, theirs, ours):
                self._report.equal += 1
            elif excuse := _excuse(f"{exchange.method_id} {path}", theirs, ours, recorded, self._manager_ids):
                self._report.excused[excuse] += 1
            else:
                self._report.differences.append((exchange.method_id, path, theirs, ours))

    def _agree(self, exchange, path, theirs, ours):
        if None in (theirs, ours):
            return False
        of_an_operation = "operationType" in exchange.response and path in ("id", *OF_AN_OPERATION)
        if _TRACKED.search(path) and not of_an_operation:
            pairs = self._pairs["id" if path.lower().endswith("id") else path.removeprefix("items[0].")]
            return pairs.setdefault(theirs, ours) == ours and list(pairs.values()).count(ours) == 1
        return theirs == ours or of_an_operation or VOLATILE.search(path) or _ASSIGNED.search(path)

    def _send(self, index, exchange):
        api = self._api
        if exchange.is_poll:
            return api.get(relative(self._operation["selfLink"]))
        api.use_version(exchange.path.split("/")[2])
        body = self._body(index, exchange)
        answer = api.call(exchange.method, exchange.resource, body, **dict(parse_qsl(urlsplit(exchange.path).query)))
        if "operationType" in answer:
            self._operation = answer
            link = relative(answer["selfLink"])
            api.world.clock.run_for(link)  # gcloud waits for each.
            if exchange.response.get("status") == "DONE" and "error" in exchange.response:
                return api.get(link)
        return answer

    def _body(self, index, exchange):
        body = clone(exchange.request)
        if body is None:
            return None
        for key in body.keys() & {"fingerprint", "labelFingerprint"}:
            field = "metadata.fingerprint" if exchange.method_id == "instances.setMetadata" else key
            body[key] = self._pairs[field][body[key]]
        if "anagers." in exchange.method_id and "instances" in body:
            members = self._api.call("POST", exchange.resource.rpartition("/")[0] + "/listManagedInstances")
            first = min(member["instance"] for member in members["managedInstances"])
            body["instances"] = [self._chosen.setdefault(name, first) for name in body["instances"]]
        if exchange.method_id == "forwardingRules.insert" and "portRange" not in body:
            body.setdefault("ports", self._steps[index + 1].response["ports"])
        if exchange.method_id.endswith(("anagers.insert", "anagers.patch")):
            before, after = map(_reads_of_groups, (self._steps[:index], self._steps[index:]))
            if before and self._operation["operationType"].endswith(".insert"):
                self._api.settle()  # Google had made the members by then, whether or not a line says so.
            _restore(body, before[-1] if before else None, after[0])
        return body

    def _stand_in_for(self, words):
        """Make the calls that a command made."""
        api = self._api
        options = dict(re.findall(r"--([-\w]+)(?:[= ](?!--)(\S+))?", " ".join(words)))
        zone, region = f"{HOME}/zones/{options.get('zone')}", f"{HOME}/regions/{options.get('region')}"

        def write(verb, path, body=None):
            operation = api.call(verb, path, body)
            api.settle()
            assert "error" not in api.get(relative(operation["selfLink"])), words

        collections = {
            "instance-templates": f"{HOME}/global/instanceTemplates",
            "health-checks": f"{HOME}/global/healthChecks",
            "http-health-checks": f"{HOME}/global/httpHealthChecks",
            "https-health-checks": f"{HOME}/global/httpsHealthChecks",
            "backend-services": f"{region if 'region' in options else f'{HOME}/global'}/backendServices",
            "forwarding-rules": f"{region}/forwardingRules",
            "target-instances": f"{zone}/targetInstances",
            "unmanaged": f"{zone}/instanceGroups",
            "networks": f"{HOME}/global/networks",
            "snapshots": f"{HOME}/global/snapshots",
            "subnets": f"{region}/subnetworks",
            "target-pools": f"{region}/targetPools",
            "managed": f"{zone if 'zone' in options else region}/instanceGroupManagers",
            "disks": f"{zone}/disks",
            "instances": f"{zone}/instances",
        }
        if words[2] in ("--zone", "--region"):  # These name the place first.
            words = [*words[:2], *words[4:]]
        match words[1:] if words[1] in ("managed", "unmanaged", "subnets", "peerings") else words:
            case ["unmanaged", "add-instances", name, *_]:
                added = [{"instance": f"{zone}/instances/{options['instances']}"}]
                write("POST", f"{zone}/instanceGroups/{name}/addInstances", {"instances": added})
            case [_, "wait-until", *_]:
                api.settle()
            case ["disks", "snapshot", name, *_]:
                write("POST", f"{zone}/disks/{name}/createSnapshot", {"name": options["snapshot-names"]})
            case ["health-checks", "create", "tcp", name, *_]:
                write("POST", collections["health-checks"], {"name": name, "type": "TCP", "tcpHealthCheck": {}})
            case [noun, "create", name, *_]:
                write("POST", collections[noun], _made_by_gcloud(noun, zone, options) | {"name": name})
            case [noun, "delete", name, *_] if noun != "peerings":
                write("DELETE", f"{collections[noun]}/{name}")
            case [noun, verb, *_]:
                assert noun == "peerings" or verb in ("list", "list-instances", "describe"), words


def _reads_of_groups(steps):
    return [step.response for step in steps if isinstance(step, Exchange) and step.method_id.endswith("anagers.get")]


def _made_by_gcloud(noun, zone, options):
    match noun:
        case "instance-templates":
            return {"properties": vm_properties(machineType=options["machine-type"])}
        case "backend-services":
            legacy = options.get("http-health-checks")
            check = f"httpHealthChecks/{legacy}" if legacy else f"healthChecks/{options['health-checks']}"
            return {
                "healthChecks": [f"global/{check}"],
                "protocol": options["protocol"],
                "portName": None if "region" in options else options["protocol"].lower(),
                "loadBalancingScheme": options.get("load-balancing-scheme"),
                "enableCDN": "enable-cdn" in options or None,
                "connectionDraining": {"drainingTimeoutSec": options.get("connection-draining-timeout", 0)},
            }
        case "target-instances":
            return {"instance": f"{zone}/instances/{options['instance']}"}
        case "instances" if "disk" not in options:
            return vm_body(machineType=f"{zone}/machineTypes/n1-standard-1")
        case "instances":
            boot = {"boot": True, "source": f"{zone}/disks/{re.match('name=([^,]+)', options['disk'])[1]}"}
            return vm_body(machineType=f"{zone}/machineTypes/n1-standard-1", disks=[boot])
        case "disks":
            return {"sourceImage": IMAGE}
        case "networks":
            return {"autoCreateSubnetworks": False}
        case "subnets":
            return {"network": f"global/networks/{options['network']}", "ipCidrRange": options["range"]}
    return {}


def _restore(body, before, after):
    """Put back what the authors trimmed from a write to a group, as the reads before and after it show it."""
    if before is None:
        body.setdefault("baseInstanceName", after.get("baseInstanceName", body["name"]))
        return
    for sent, shown in zip(body.get("versions", []), after.get("versions", []), strict=False):
        sent.update({"name": shown["name"]} if "name" in shown else {})
        if sent.get("targetSize") == {}:
            sent["targetSize"] = shown["targetSize"]
    for key in ("maxSurge", "maxUnavailable", "minReadySec"):
        old, new = (_stated(dig(group, f"updatePolicy.{key}")) for group in (before, after))
        if "updatePolicy" in body and new and new != old and not body["updatePolicy"].get(key):
            body["updatePolicy"][key] = new


def _stated(setting):
    return (
        {key: setting[key] for key in ("fixed", "percent") if key in setting} if isinstance(setting, dict) else setting
    )


def _values(document):
    """Members have random names, so they go by their zone. Lists lose what other tests made in the same project."""
    document = clone(document)
    if isinstance(document.get("items"), dict):  # The places without results are those that the project had then.
        document["items"] = {place: found for place, found in document["items"].items() if "warning" not in found}
    elif "items" in document:
        document["items"] = [item for item in document["items"] if item["name"] in ("manager", "my-mig", "instance")]
    if isinstance(dig(document, "error.errors"), dict):  # Edited by hand.
        document["error"]["errors"] = [document["error"]["errors"]]
    for member in document.get("managedInstances", []):
        member["instance"] = _MEMBER.sub("member", member["instance"])
    document.get("managedInstances", []).sort(key=lambda member: member["instance"].split("/zones/")[1])
    return dict(leaves(document, name=lambda item, path: ""))


def _is_mid_step(recorded):
    """Three reads came after the first VMs of a new group ran, or before the last of a wave had begun."""
    actions = [recorded.get(f"currentActions.{action}") for action in ("none", "creating", "deleting")]
    return actions in ([3, 9, 0], [3, 2, 2]) or recorded.get("items[0].size") == 3


def _excuse(field, theirs, ours, recorded, manager_ids):
    def at(pattern):
        return re.search(pattern, field)

    rolling = recorded.get("updatePolicy.minimalAction") and recorded.get("currentActions.deleting")
    excuses = {
        "added to the API or changed since": (
            (theirs is None and at(_NEWER))
            or (ours is None and at(r" pendingActions\."))
            # Regional groups of November 2018 had this default; those of 2019 do not.
            or (theirs == 0 and at(r" updatePolicy.maxUnavailable") and recorded["creationTimestamp"] < "2018-12")
            # A new machine type then needed a new VM, and now needs a restart.
            or (rolling and recorded["updatePolicy.minimalAction"] == "RESTART" and at(" currentActions"))
        ),
        "a matter of seconds": (
            (recorded.get("status") == "PENDING" and at(r" (status|startTime)$"))
            or (recorded.get("status") == "DONE" and at(r"(addInstances|Peering) (status|progress|endTime)$"))
            or (at(r"\.stateDetails$") and ours and theirs.partition("]")[2] == ours.partition("]")[2])
            or (at(r"^region\S+ (currentActions|items\[0\].size)") and _is_mid_step(recorded))
        ),
        "peculiar to the recorded project, or to its Debian 9 image": (
            (theirs == "account@example.com" and ours)
            or at(r"\b(licenses|licenseCodes|guestOsFeatures|shielded\w+)\b")
            or (at(r"\bcpuPlatform$") and all(str(each).startswith("Intel ") for each in (theirs, ours)))
            # Its default network was a legacy one.
            or (theirs is None and at(r"\bsubnetwork$") and ours.endswith("/default"))
        ),
        "left out, or pieced together from several runs, where the recordings come from": (
            (theirs is None and at(" baseInstanceName$") and recorded["name"] == "my-mig")
            # Answers of beta under a path of v1.
            or (ours is None and at(r" (serviceAccount|updatePolicy.minReadySec)$") and recorded["name"] == "my-mig")
            or (at("^zones.get region") and not recorded["name"].startswith(theirs.rpartition("/")[2]))
            or (at("^networks.get id") and recorded["creationTimestamp"].startswith("2018-11-29"))
            or (at("^networks.removePeering targetId") and recorded["insertTime"].startswith("2018-11-29"))
            or (theirs is None and at(" enableCDN$") and recorded["protocol"] == "HTTP2")
        ),
        "not modelled": (
            (ours is None and at(r" (availableCpuPlatforms|maximumPersistentDisksSizeGb|minCpuPlatform)"))
            # Some instance groups had the id of their manager.
            or (at(r"nstanceGroups.\w+ (items\[0\].id|id|targetId)$") and theirs in manager_ids)
        ),
    }
    return next((excuse for excuse, applies in excuses.items() if applies), None)
