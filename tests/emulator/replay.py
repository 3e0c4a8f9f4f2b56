"""Replays recorded traffic and compares the answers.

Whether an exchange can be compared is decided from the recording and the list of served methods, never from what the
emulator answers, so that a wrong answer cannot excuse itself.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from gcefleet.commands.cassettes.verify.comparing import OF_AN_OPERATION, VOLATILE, leaves
from gcefleet.emulator.discovery import load
from gcefleet.emulator.services import handlers
from gcefleet.emulator.world import made_up_number
from tests.emulator.direct import Direct
from tests.emulator.support import RefusedError, relative

PROJECT = "recorded"
UNSERVED = "the method is not served"
FOREIGN = "it involves something that was made outside the recording"
AMBIGUOUS = "several resources share one placeholder"

# Fields that some recordings have and others, of the same call, have lost.
SCRUBBED = (
    r"isks.get sizeGb|^networks.get (routingConfig|subnetworks)|List .*allowSubnetCidrRoutesOverlap"
    r"|^reservations.get (resourceStatus|shareSettings.projects)"
)
_LINK = re.compile(rf"projects/{PROJECT}/(?:global|(?:regions|zones)/[-\w]+)/\w+/[-\w]+")


@dataclass
class Exchange:
    method: str
    path: str
    request: dict | None
    status: int
    response: dict

    @property
    def resource(self):
        return relative(urlsplit(self.path).path)

    @property
    def method_id(self):
        return load("beta").route(self.method, self.resource)[0].id

    @property
    def is_poll(self):
        return "/operations/" in self.path

    @property
    def operation(self):
        """All operations share one name, so they are told apart by what they do."""
        return relative(self.response["targetLink"]), self.response["operationType"]

    @property
    def target(self):
        if self.response.get("kind") == "compute#operation":
            return self.operation[0]
        return next(iter(_LINK.findall(self.resource)), self.resource)


@dataclass
class Report:
    compared: int = 0
    equal: int = 0  # Values, as are those excused.
    excused: Counter = field(default_factory=Counter)
    skipped: Counter = field(default_factory=Counter)
    differences: list = field(default_factory=list)  # Of (method, field, recorded, answered).


def read(text):
    """Fill the placeholders in."""
    for exchange in _parse(text):
        if exchange.method_id.endswith(".insert") and not exchange.request["name"].startswith("$"):
            # A request may spell out a name that is a placeholder everywhere else.
            collection, name = exchange.resource.rpartition("/")[2], re.escape(exchange.request["name"])
            if placeholder := re.search(rf"/{collection}/(\$\{{\w+\}})", text):
                text = re.sub(rf"(?<=[/\"]){name}(?=[/\"?'])", placeholder[1], text)
    if any(e.response.get("description") == "Default network for the project" for e in _parse(text)):
        text = text.replace("${networkID}", "default")
    text = text.replace("projects/${projectNumber}/", "projects/${projectId}/")
    text = text.replace("project-${uniqueId}", "${projectId}")  # The only project number is this one's.
    text = text.replace("${projectId}", PROJECT).replace("${projectNumber}", made_up_number(PROJECT))
    return _parse(re.sub(r"\$\{(\w+)\}", lambda match: match[1].lower(), text))


def _parse(text):
    return [Exchange(**json.loads(line)) for line in text.splitlines()]


def obstacles(exchanges, served):
    """For each exchange, why it cannot be compared, or None."""
    made = {e.target for e in exchanges if e.method_id.endswith((".insert", ".createSnapshot"))}
    made |= {f"projects/{PROJECT}/global/networks/default"}
    made |= {link.replace("/instances/instanceid", "/disks/diskid") for link in made}
    peered = any(e.method_id == "networks.addPeering" for e in exchanges)
    alive, barred, writes = set(), {}, {}
    pinned = {}  # What a resource that was left out may still be using.
    for index, exchange in enumerate(exchanges):
        target, inserts = exchange.target, exchange.method_id.endswith(".insert")
        if exchange.is_poll:
            yield writes.get(exchange.operation, FOREIGN)
            continue
        if target in alive and (inserts or (exchange.method == "GET" and exchange.status == 404)):
            barred[target] = AMBIGUOUS
        if re.search(rf"projectMap\.({made_up_number(PROJECT)}|project2)", exchange.path):
            barred[target] = AMBIGUOUS  # It adds or removes one of several projects, which all got one number.
        if exchange.method == "DELETE" and target in pinned:
            barred[target] = pinned[target]
        outcome = _outcome(exchanges, index)
        users = re.findall(r"already being used by '([^']+)'", json.dumps(outcome))
        needed = _LINK.findall(json.dumps(exchange.request))
        if exchange.method_id not in served:
            reason = UNSERVED
        elif (
            (exchange.method_id == "networks.removePeering" and not peered)
            or any(user not in alive for user in users)
            or (exchange.status == 200 and _LINK.match(target) and target not in made)
        ):
            reason = FOREIGN
        else:
            reason = next((barred[link] for link in (target, *needed) if link in barred), None)
        if inserts:
            alive.add(target)
            if reason:
                barred[target] = reason
                pinned |= dict.fromkeys(needed, reason)
        elif exchange.method == "DELETE" and "error" not in outcome:
            alive.discard(target)
        if reason == FOREIGN and target not in made:
            barred[target] = reason
        if exchange.response.get("kind") == "compute#operation":
            writes[exchange.operation] = reason
        yield reason


def _outcome(exchanges, index):
    """The answer, or the operation as it was next polled."""
    write = exchanges[index]
    if write.response.get("kind") != "compute#operation":
        return write.response
    return next((e for e in exchanges[index:] if e.is_poll and e.operation == write.operation), write).response


def replay(exchanges, report):
    # Many calls were made in beta before their links were rewritten, and some carry fields that the API never had.
    api, operations = Direct("beta", strict=False), {}
    by_gke = any("/instanceGroupManagers/gke-" in exchange.path for exchange in exchanges)
    api.world.clock.millis = 1_700_000_000_000  # Before any recorded future reservation starts.
    for exchange, obstacle in zip(exchanges, obstacles(exchanges, handlers(api.world)), strict=True):
        if obstacle:
            report.skipped[obstacle] += 1
            continue
        try:
            status, answer = 200, _send(api, exchange, operations)
        except RefusedError as refusal:
            status, answer = refusal.document["error"]["code"], refusal.document
        report.compared += 1
        if status != exchange.status:
            report.differences.append(
                (exchange.method_id, "HTTP status", exchange.status, (status, answer.get("error")))
            )
            continue
        _compare(exchange.method_id, _values(exchange.response), _values(answer), by_gke, report)


def _compare(method_id, recorded, answered, by_gke, report):
    for path in sorted(recorded.keys() | answered.keys()):
        theirs, ours = recorded.get(path), answered.get(path)
        volatile = VOLATILE.search(path) or ("operationType" in recorded and path in OF_AN_OPERATION)
        if theirs == ours or (volatile and None not in (theirs, ours)):
            report.equal += 1
        elif excuse := _excuse(f"{method_id} {path}", theirs, ours, recorded, by_gke):
            report.excused[excuse] += 1
        else:
            report.differences.append((method_id, path, theirs, ours))


def _excuse(field, theirs, ours, recorded, by_gke):
    def at(pattern):
        return re.search(pattern, field)

    excuses = {
        "removed or rewritten where the recordings come from": (
            (theirs is None and at(SCRUBBED))
            or (at(r"isks.get type$") and ours == f"<root>/{theirs}")
            or (at(r" gatewayAddress$") and theirs == "10.0.0.1")
        ),
        "set by another service or in the recorded project": (
            (ours is None and at(r" (peerings|resourceStatus.effectiveInstanceMetadata)"))
            or (at(r"^subnetworks.get (secondaryIpRanges|privateIpGoogleAccess)") and by_gke)
            # Which regions a project can use differs from one to the next.
            or (at(r"^networks.get subnetworks") and recorded["autoCreateSubnetworks"])
            or at(r"items.(regions|zones)/(me-central2|asia-southeast3)")
        ),
        "not modelled": ours is None and at(r" status.existingMatchingUsageInfo"),
    }
    return next((excuse for excuse, applies in excuses.items() if applies), None)


def _send(api, exchange, operations):
    if exchange.is_poll:
        started = operations.get(exchange.operation)
        if started is None:
            return {}
        return api.wait(started) if exchange.response["status"] == "DONE" else started
    body = exchange.request
    if body and "labelFingerprint" in body and exchange.method_id.endswith(".setLabels"):
        body = body | {"labelFingerprint": api.get(exchange.target)["labelFingerprint"]}
    answer = api.call(exchange.method, exchange.resource, body, **dict(parse_qsl(urlsplit(exchange.path).query)))
    if "operationType" in exchange.response:
        operations[exchange.operation] = answer
    return answer


def _values(document):
    """A network lists its subnetworks in no particular order. Other lists are held to theirs."""
    found = leaves(document, name=lambda item, path: relative(item) if path == "subnetworks" else "")
    return {path: value for path, value in found if not path.endswith("+]")}  # Several may share a placeholder.
