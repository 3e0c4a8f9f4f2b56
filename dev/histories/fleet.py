"""The configuration that histories edit. Wishes are a value for each knob."""

import re

from dev.histories.blocks import Block, Late
from tests.support.terraform import REGION, ZONE

SINGLES, KEEPERS = ("db-1", "db-2"), ("kv-1", "kv-2")
DISKS = ("data-solo", "data-peer", "data-db", "data-kv")
ADDRESSES = ("public", "private")
MEMBERS, UNNAMED = r"(db|kv|gpu|guest|fleet|pool)-.*", r"(fleet|pool)-.*"
_MACHINES, _IMAGES = ("n2-standard-2", "n2-standard-4"), ("debian-12", "debian-11")
_WORDS, _OFF, _ON = (None, "a", "b"), (False, True), (True, False)
_NAMES = (
    (),
    ("gpu-1",),
    ("gpu-1", "gpu-2"),
    ("gpu-2", "gpu-3"),
    ("gpu-1", "gpu-2", "gpu-3"),
    ("gpu-1", "kv-2", "db-2"),
)

# Each knob's values, the default first, and the names of the VMs, disks and addresses that turning it may cost.
KNOBS = {
    "link": (("self_link", "id"), ""),
    "template.machine": (_MACHINES, ""),
    "template.image": (_IMAGES, MEMBERS),
    "template.note": (_WORDS, ""),
    "group": (_OFF, f"{MEMBERS}|data-(db|kv)|private"),
    "group.base": (("fleet", "pool"), MEMBERS),
    "group.port": ((80, 81), ""),
    "group.label": (_WORDS, ""),
    "group.size": ((None, 0, 1, 2, 5), UNNAMED),
    "group.stopped": ((None, 0), UNNAMED),
    "group.policy": (("OPPORTUNISTIC", "PROACTIVE"), MEMBERS),
    "names": (_NAMES, "gpu-.*|kv-2|db-2"),
    "names.policy": ((None, "PREVENT", "ABANDON"), ""),
    "names.wait": (_OFF, ""),
    "kv.holder": ((None, *KEEPERS), "kv-.*|data-kv"),
    "kv.rule": (("NEVER", "ON_PERMANENT_INSTANCE_DELETION"), "kv-.*"),
    "kv.most": ((None, "REPLACE"), "kv-.*"),
    "db-1.disk": (_OFF, "db-1|data-db"),
    "db-1.ip": (_OFF, "db-1|private"),
    "solo": ((None, *_MACHINES), "solo|data-solo|public"),
    "solo.image": (_IMAGES, "solo"),
    "solo.label": (_WORDS, ""),
    "solo.tag": (_WORDS, ""),
    "solo.note": (_WORDS, ""),
    "solo.status": ((None, "RUNNING", "TERMINATED"), ""),
    "solo.disk": (_OFF, "data-solo"),
    "solo.ip": ((None, "ephemeral", "static"), "public"),
    "peer": (_OFF, "peer|data-peer"),
    "peer.disk": (_OFF, "data-peer"),
}
for _name in SINGLES:
    KNOBS[_name] = (_WORDS, f"{_name}|data-db|private")
    KNOBS[f"{_name}.remove"] = (_ON, "")
    KNOBS[f"{_name}.strip"] = (_OFF, "")
    KNOBS[f"{_name}.minimal"] = ((None, "RESTART"), "")
for _name in KEEPERS:
    KNOBS[_name] = (_WORDS, f"{_name}|data-kv")
for _name in DISKS:
    KNOBS[f"{_name}.type"] = (("pd-balanced", "pd-ssd"), _name)
    KNOBS[f"{_name}.size"] = ((10, 20), _name)
    KNOBS[f"{_name}.label"] = (_WORDS, "")
    KNOBS[f"{_name}.policy"] = ((None, "DELETE"), "")
for _name in ADDRESSES:
    KNOBS[f"{_name}.note"] = (_WORDS, _name)

DEFAULTS = {knob: values[0] for knob, (values, _) in KNOBS.items()} | {"regional": False}
# What a plan may not know, by its key in a `Late`.
UNKNOWABLE = ("zone", "region", "zones", "size", "names", "role", "machine", "labels", "type")


def may_cost(knob, was, now):
    is_raised = knob.endswith(".size") and None not in (was, now) and now > was
    is_edited = knob == "solo" and was and now
    return "" if is_raised or is_edited else KNOBS[knob][1]


def held_by(resource):
    """What replacing the resource of that name may cost."""
    return {"fleet": MEMBERS, "node": "", "kv": "kv-.*", "names": KNOBS["names"][1]}.get(resource, resource)


def members(wishes):
    """The role of each named member, which is None for a name alone. No resource may name another's."""
    if not wishes["group"]:
        return {}
    return dict.fromkeys(wishes["names"]) | {name: wishes[name] for name in (*SINGLES, *KEEPERS) if wishes[name]}


def is_member(name):
    return bool(re.fullmatch(MEMBERS, name))


def attachments(wishes):
    """The VM of each disk."""
    named = members(wishes)
    holders = {
        "data-solo": wishes["solo"] and wishes["solo.disk"] and "solo",
        "data-peer": wishes["peer"] and wishes["peer.disk"] and "peer",
        "data-db": named.get("db-1") and wishes["db-1.disk"] and "db-1",
        "data-kv": named.get(wishes["kv.holder"]) and wishes["kv.holder"],
    }
    return {disk: vm for disk, vm in holders.items() if vm}


def configuration(wishes, unknown=()):
    return _Writer(wishes, unknown).blocks


class _Writer:
    def __init__(self, wishes, unknown):
        self._wishes, self._unknown, self.blocks = wishes, unknown, []
        self._prefix = "region_" if wishes["regional"] else ""
        self._disks = {vm: self._disk(disk) for disk, vm in attachments(wishes).items()}
        solo = self._solo() if wishes["solo"] else None
        if wishes["peer"]:
            self._peer(solo)
        if wishes["group"]:
            self._configs({f"{self._prefix}instance_group_manager": self._group().ref("name")})

    def _add(self, kind, label, lifecycle=None, /, **arguments):
        given = {key: value for key, value in arguments.items() if value is not None}
        self.blocks.append(Block(kind, label, given, **lifecycle or {}))
        return self.blocks[-1]

    def _late(self, key, value, of=""):
        is_late = key in self._unknown and value is not None
        return Late(f"{key}_{of}".replace("-", "_"), value) if is_late else value

    def _map(self, knob):
        return self._wishes[knob] and {knob.split(".")[1]: self._wishes[knob]}

    def _disk(self, name):
        wishes = self._wishes
        return self._add(
            "disk",
            name,
            name=name,
            zone=self._late("zone", ZONE),
            type=self._late("type", wishes[f"{name}.type"], name),
            size=wishes[f"{name}.size"],
            labels=self._late("labels", self._map(f"{name}.label"), name),
            deletion_policy=wishes[f"{name}.policy"],
        ).ref(wishes["link"])

    def _address(self, name, **more):
        region, note = self._late("region", REGION), self._wishes[f"{name}.note"]
        return self._add("address", name, name=name, region=region, description=note, **more)

    def _solo(self):
        wishes, interface = self._wishes, {"network": "default"}
        if kind := wishes["solo.ip"]:
            interface["access_config"] = [
                {"nat_ip": self._address("public").ref("address")} if kind == "static" else {}
            ]
        return self._add(
            "instance",
            "solo",
            name="solo",
            zone=self._late("zone", ZONE),
            machine_type=self._late("machine", wishes["solo"]),
            boot_disk=[{"initialize_params": [{"image": f"debian-cloud/{wishes['solo.image']}"}]}],
            attached_disk=[{"source": self._disks["solo"]}] if wishes["solo.disk"] else None,
            network_interface=[interface],
            labels=self._late("labels", self._map("solo.label")),
            tags=wishes["solo.tag"] and [wishes["solo.tag"]],
            metadata=self._map("solo.note"),
            desired_status=wishes["solo.status"],
            allow_stopping_for_update=True,
        )

    def _peer(self, solo):
        """It reads the other VM's address, and gets its disk from a resource."""
        reads = solo and self._wishes["solo.ip"]
        peer = self._add(
            "instance",
            "peer",
            {"ignored": ("attached_disk",)},
            name="peer",
            machine_type=_MACHINES[0],
            boot_disk=[{"initialize_params": [{"image": f"debian-cloud/{_IMAGES[0]}"}]}],
            network_interface=[{"network": "default"}],
            metadata={"solo": solo.ref("network_interface", 0, "access_config", 0, "nat_ip")} if reads else None,
        )
        if disk := self._disks.get("peer"):
            self._add("attached_disk", "peer", instance=peer.ref(self._wishes["link"]), disk=disk)

    def _group(self):
        wishes = self._wishes
        template = self._add(
            "instance_template",
            "node",
            {"creates_first": True},
            name_prefix="node-",
            machine_type=wishes["template.machine"],
            disk=[{"source_image": f"debian-cloud/{wishes['template.image']}"}],
            network_interface=[{"network": "default"}],
            metadata=self._map("template.note"),
        )
        policy = {"type": wishes["group.policy"], "minimal_action": "REFRESH", "replacement_method": "RECREATE"}
        policy |= {"max_surge_fixed": 0, "max_unavailable_fixed": 3}
        place = {"zone": self._late("zone", ZONE)}
        if wishes["regional"]:
            policy["instance_redistribution_type"] = "NONE"
            place = {"region": self._late("region", REGION), "distribution_policy_zones": self._late("zones", [ZONE])}
        return self._add(
            f"{self._prefix}instance_group_manager",
            "fleet",
            name="fleet",
            base_instance_name=wishes["group.base"],
            version=[{"instance_template": template.ref(wishes["link"])}],
            update_policy=[policy],
            named_port=[{"name": "web", "port": wishes["group.port"]}],
            all_instances_config=wishes["group.label"] and [{"labels": self._map("group.label")}],
            target_size=self._late("size", wishes["group.size"]),
            target_stopped_size=wishes["group.stopped"],
            **place,
        )

    def _state(self, name):
        wishes = self._wishes
        state = {"metadata": {"role": self._late("role", wishes[name], name)}}
        if disk := self._disks.get(name):
            rule = wishes["kv.rule"] if name in KEEPERS else "NEVER"
            state["disk"] = [{"device_name": "data", "source": disk, "delete_rule": rule}]
        if name == "db-1" and wishes["db-1.ip"]:
            address = self._address("private", address_type="INTERNAL", subnetwork="default").ref(wishes["link"])
            state["internal_ip"] = [{"interface_name": "nic0", "ip_address": [{"address": address}]}]
        return [state]

    def _configs(self, group):
        wishes, bulk = self._wishes, f"{self._prefix}bulk_per_instance_config"
        for name in filter(wishes.get, SINGLES):
            self._add(
                f"{self._prefix}per_instance_config",
                name,
                name=name,
                preserved_state=self._state(name),
                remove_instance_on_destroy=wishes[f"{name}.remove"],
                remove_instance_state_on_destroy=wishes[f"{name}.strip"],
                minimal_action=wishes[f"{name}.minimal"],
                **group,
            )
        if keepers := [{"name": name, "preserved_state": self._state(name)} for name in filter(wishes.get, KEEPERS)]:
            self._add(bulk, "kv", instances=keepers, most_disruptive_allowed_action=wishes["kv.most"], **group)
        if names := [name for name, role in members(wishes).items() if role is None]:
            more = {"deletion_policy": wishes["names.policy"], "wait_for_instances": wishes["names.wait"]}
            self._add(bulk, "names", names=self._late("names", names), **more, **group)
