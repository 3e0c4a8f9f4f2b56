"""Another actor in the project, who keeps a record of what it makes."""

import copy
import itertools
from typing import NamedTuple

from dev.histories.fleet import ADDRESSES, DISKS, KEEPERS, SINGLES
from tests.support.cloud import IN_REGION, IN_ZONE

_NAMED = (*SINGLES, *KEEPERS, "gpu-1", "gpu-2", "gpu-3")
_LONE = ("solo", "peer")
_IMAGE = "projects/debian-cloud/global/images/family/debian-12"

# Each method of an Outsider, and what it may be done to.
DEEDS = {
    "makes_vm": _LONE,
    "makes_disk": DISKS,
    "makes_address": ADDRESSES,
    "makes_member": (*_NAMED, "guest-1", "guest-2"),
    "makes_bare_member": (*_NAMED, "guest-1", "guest-2"),
    "labels_vm": _LONE,
    "tags_vm": _LONE,
    "adds_metadata": _LONE,
    "attaches_disk": _LONE,
    "labels_disk": DISKS,
    "adds_to_config": _NAMED,
    "adds_port": ("fleet",),
    "labels_members": ("fleet",),
    "deletes": (*_LONE, *_NAMED),
    "stops": (*_LONE, *_NAMED),
    "starts": (*_LONE, *_NAMED),
    "expires_operations": ("",),
}


class Made(NamedTuple):
    """A resource or a member, or else the `word` that was written into one."""

    collection: str  # The API's, or "members" or "configs".
    name: str
    identity: object
    word: str = ""

    def __str__(self):
        return f"{self.word} in " * bool(self.word) + f"{self.collection}/{self.name}"


class Outsider:
    """A deed that Google refuses, or whose object is not there, is no deed."""

    def __init__(self, site):
        self._site, self._words = site, (f"theirs-{number}x" for number in itertools.count())
        self.made, self.stopped = [], set()

    def do(self, deed, name):
        getattr(self, deed)(name)
        self._site.settle()
        self.forget_what_is_gone()

    def forget_what_is_gone(self):
        gone = [each for each in self.made if not self._is_there(each)]
        self.made = [each for each in self.made if each not in gone]
        return gone

    def leaves(self, made):
        """Takes its resource or member out of the way."""
        if made.collection in ("instances", "members"):
            self.deletes(made.name)
        else:
            self._write(
                "DELETE", f"{IN_ZONE if made.collection == 'disks' else IN_REGION}/{made.collection}/{made.name}"
            )
        self.forget_what_is_gone()

    def makes_vm(self, name):
        body = {
            "machineType": f"{IN_ZONE}/machineTypes/n2-standard-2",
            "disks": [{"boot": True, "autoDelete": True, "initializeParams": {"sourceImage": _IMAGE}}],
            "networkInterfaces": [{"network": "global/networks/default"}],
        }
        self._insert(IN_ZONE, "instances", name, body)

    def makes_disk(self, name):
        self._insert(IN_ZONE, "disks", name, {"sizeGb": "10", "type": f"{IN_ZONE}/diskTypes/pd-balanced"})

    def makes_address(self, name):
        internal = {"addressType": "INTERNAL", "subnetwork": f"{IN_REGION}/subnetworks/default"}
        self._insert(IN_REGION, "addresses", name, internal if name == "private" else {})

    def makes_member(self, name):
        word = next(self._words)
        if self.makes_bare_member(name, preservedState={"metadata": {word: "yes"}}):
            self._note("configs", name, word)

    def makes_bare_member(self, name, **config):
        is_free = name not in self._site.members()
        is_made = is_free and self._in_group("createInstances", {"instances": [{"name": name, **config}]})
        return is_made and self._note("members", name)

    def labels_vm(self, name):
        self._label("instances", name)

    def labels_disk(self, name):
        self._label("disks", name)

    def tags_vm(self, name):
        self._add_item(name, "tags", "setTags", lambda word: word)

    def adds_metadata(self, name):
        self._add_item(name, "metadata", "setMetadata", lambda word: {"key": word, "value": "yes"})

    def attaches_disk(self, name):
        if name in self._site.all("instances"):
            self.makes_disk(word := next(self._words))
            self._write("POST", f"{IN_ZONE}/instances/{name}/attachDisk", {"source": f"{IN_ZONE}/disks/{word}"})
            self._note("instances", name, word)

    def adds_to_config(self, name):
        if name in self._site.members():
            state, word = copy.deepcopy(self._site.config(name) or {}), next(self._words)
            state["metadata"] = state.get("metadata", {}) | {word: "yes"}
            self._in_group(
                "updatePerInstanceConfigs", {"perInstanceConfigs": [{"name": name, "preservedState": state}]}
            )
            self._note("configs", name, word)

    def adds_port(self, name):
        if group := self._site.call("GET", self._site.group_path):
            ports = [*group.get("namedPorts", ()), {"name": (word := next(self._words)), "port": 99}]
            path = self._site.group_path.replace("instanceGroupManagers", "instanceGroups")
            self._write("POST", f"{path}/setNamedPorts", {"namedPorts": ports})
            self._note("instanceGroupManagers", name, word)

    def labels_members(self, name):
        word = next(self._words)
        self._write("PATCH", self._site.group_path, {"allInstancesConfig": {"properties": {"labels": {word: "yes"}}}})
        self._note("instanceGroupManagers", name, word)

    def deletes(self, name):
        if name in _LONE:
            self._write("DELETE", f"{IN_ZONE}/instances/{name}")
        else:
            self._in_group("deleteInstances", {"instances": [f"{IN_ZONE}/instances/{name}"]})

    def stops(self, name):
        if self._power("stop", name):
            self.stopped.add(name)

    def starts(self, name):
        if self._power("start", name):
            self.stopped.discard(name)

    def expires_operations(self, _):
        for operation in self._site.all("operations").values():
            self._site.call("DELETE", operation["selfLink"].split("/", 2)[2])

    def _power(self, verb, name):
        if name in _LONE:
            return self._write("POST", f"{IN_ZONE}/instances/{name}/{verb}")
        return self._in_group(f"{verb}Instances", {"instances": [f"{IN_ZONE}/instances/{name}"]})

    def _write(self, http_method, path, body=None):
        operation = self._site.call(http_method, path, body)
        self._site.settle()
        return operation and "error" not in self._site.all("operations")[operation["name"]]

    def _in_group(self, verb, body):
        return self._write("POST", f"{self._site.group_path}/{verb}", body)

    def _insert(self, scope, collection, name, body):
        if self._write("POST", f"{scope}/{collection}", body | {"name": name}):
            self._note(collection, name)

    def _label(self, collection, name):
        if found := self._site.call("GET", path := f"{IN_ZONE}/{collection}/{name}"):
            labels = found.get("labels", {}) | {(word := next(self._words)): "yes"}
            self._write("POST", f"{path}/setLabels", {"labels": labels, "labelFingerprint": found["labelFingerprint"]})
            self._note(collection, name, word)

    def _add_item(self, name, key, verb, item):
        if found := self._site.call("GET", path := f"{IN_ZONE}/instances/{name}"):
            items = [*found[key].get("items", ()), item(word := next(self._words))]
            self._write("POST", f"{path}/{verb}", {"items": items, "fingerprint": found[key]["fingerprint"]})
            self._note("instances", name, word)

    def _note(self, collection, name, word=""):
        self.made.append(Made(collection, name, self._find(collection, name)[0], word))
        return True

    def _find(self, collection, name):
        """What tells it from another of that name, and its contents."""
        if collection in ("members", "configs"):
            return self._site.members().get(name), self._site.config(name)
        found = self._site.all(collection).get(name, {})
        return found.get("id"), found

    def _is_there(self, made):
        identity, contents = self._find(made.collection, made.name)
        return identity is not None and identity == made.identity and made.word in str(contents)
