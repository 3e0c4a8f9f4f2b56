"""Rebuilds what a managed group remembers from its manager, its members and their configs."""

from gcefleet.emulator.cloning import machines
from gcefleet.emulator.cloning.documents import drop, metadata_of
from gcefleet.emulator.cloning.snapshot import Snapshot
from gcefleet.emulator.cloning.unfinished import carry_on
from gcefleet.emulator.documents import Json, clone, dig, fill, omit, pick
from gcefleet.emulator.fields import millis_of
from gcefleet.emulator.fleet import specs
from gcefleet.emulator.fleet.placement import vm_link
from gcefleet.emulator.links import Link, last_segment
from gcefleet.emulator.services.groups.documents import fill_defaults
from gcefleet.emulator.world import World
from gcefleet.emulator.world.clock import Task
from gcefleet.emulator.world.group import SIZE_FIELDS, Config, Group, Member, Spec, Version

_OF_A_TEMPLATE = ("canIpForward", "labels", "tags", "scheduling", "serviceAccounts", "shieldedInstanceConfig")


def rebuild(world: World, snapshot: Snapshot) -> None:
    for manager in snapshot.all("instanceGroupManagers"):
        _Rebuilder(world, snapshot, manager).rebuild()
    for autoscaler in snapshot.all("autoscalers"):
        if group := world.groups.get(autoscaler["target"]):
            group.autoscaler = autoscaler
    for unmanaged in snapshot.all("instanceGroups"):
        listed = snapshot.contents.get(unmanaged["selfLink"] / "listInstances", ())
        unmanaged["vmIds"] = [vm["id"] for entry in listed if (vm := world.store.find(entry["instance"]))]
    for pool in snapshot.all("targetPools"):
        # A pool shows the members of its groups, which it does not hold itself.
        groups = {world.groups.get(user) for user in world.store.users(pool["selfLink"])} - {None}
        pool["instances"] = [vm for vm in pool["instances"] if world.group_of_vm.get(vm) not in groups]


class _Rebuilder:
    def __init__(self, world: World, snapshot: Snapshot, manager: Json) -> None:
        self._world = world
        self._snapshot = snapshot
        self._status = manager.get("status", {})
        self._group = world.groups[manager["selfLink"]] = Group(manager)
        self._lost_templates: dict[Link, Json] = {}

    def rebuild(self) -> None:
        world, group = self._world, self._group
        self._complete_manager()
        configs = {config["name"]: config for config in self._listed("listPerInstanceConfigs")}
        entries = {entry.get("name") or entry["instance"].name: entry for entry in self._listed("listManagedInstances")}
        for entry in entries.values():  # Before the group's own versions, which have no VM to tell of a lost template.
            if (vm := self._vm_of(entry)) and (template := dig(entry, "version.instanceTemplate")):
                self._template(template, vm)
        group.versions = [self._version(version) for version in group.manager["versions"]]
        group.all_instances_revision = dig(self._status, "allInstancesConfig.currentRevision")
        group.errors.extend(self._listed("listErrors")[: group.errors.maxlen])
        # A config may be there before its member.
        entries |= {name: {"currentAction": "CREATING"} for name in sorted(configs.keys() - entries.keys())}
        members = [self._member(name, entry, configs.get(name)) for name, entry in entries.items()]
        for member in sorted(members, key=_age):
            group.members[member.link.name] = member
            if member.vm is not None:
                world.group_of_vm[member.link] = group
                if member.action == "NONE":
                    machines.resume(world, member.vm)
        unplaced = [group.members[name] for name, entry in entries.items() if "instance" not in entry]
        carry_on(world, group, self._status, unplaced)

    def _listed(self, name: str) -> list[Json]:
        return self._snapshot.contents.get(self._group.link / name, [])

    def _vm_of(self, entry: Json) -> Json | None:
        return self._snapshot.resources.get(entry.get("instance", "")) if "instanceStatus" in entry else None

    def _complete_manager(self) -> None:
        world, manager = self._world, self._group.manager
        drop(manager, "fingerprint", "status", "currentActions")
        if self._group.link.zone:
            drop(manager, "distributionPolicy")
        manager.setdefault("versions", [pick(manager, "instanceTemplate")])
        for limit in pick(manager.get("updatePolicy", {}), "maxSurge", "maxUnavailable").values():
            drop(limit, "calculated")
        for version in manager["versions"]:
            if size := omit(version.pop("targetSize", {}), "calculated"):
                version["targetSize"] = size
        unsized = [version for version in manager["versions"] if "targetSize" not in version]
        manager["instanceTemplate"] = (unsized or manager["versions"])[0]["instanceTemplate"]
        fill_defaults(world, manager, self._group.link)
        if twin := world.store.find(manager["instanceGroup"]):
            manager.update(pick(twin, "namedPorts"))
            drop(twin, "namedPorts")
            world.store.set_uses(twin["selfLink"], ())
        else:
            world.store.add(manager["instanceGroup"], "instanceGroup", {})

    def _version(self, named: Json) -> Version:
        return Version(named.get("name"), self._template(named["instanceTemplate"], {}))

    def _template(self, link: Link, vm: Json) -> Json:
        """One that was deleted while VMs still ran on it is made up from the first of them."""
        if template := self._world.store.find(link) or self._lost_templates.get(link):
            return template
        template = {"selfLink": link, "id": self._world.store.new_id(), "properties": self._properties_like(vm)}
        return self._lost_templates.setdefault(link, template)

    def _properties_like(self, vm: Json) -> Json:
        items = [item for item in dig(vm, "metadata.items", ()) if item["key"] not in specs.MEMBERSHIP_KEYS]
        interfaces = [
            pick(nic, "name", "network", "subnetwork")
            | {"accessConfigs": [omit(access, "natIP") for access in nic.get("accessConfigs", ())]}
            for nic in vm.get("networkInterfaces", [{"name": "nic0"}])
        ]
        disks = []
        for entry in vm.get("disks", ()):
            disk = self._world.store.find(entry["source"]) if "source" in entry else None
            made = pick(entry, "deviceName", "index", "type", "mode", "boot", "autoDelete")
            if disk:
                params = {"diskType": last_segment(disk["type"]), "diskSizeGb": disk["sizeGb"]}
                made["initializeParams"] = params | pick(disk, "sourceImage")
            disks.append(made)
        properties: Json = clone({"scheduling": {}} | pick(vm, *_OF_A_TEMPLATE) | {"metadata": {"items": items}})
        machine = last_segment(vm.get("machineType", "n1-standard-1"))
        return properties | {"machineType": machine, "disks": disks, "networkInterfaces": interfaces}

    def _member(self, name: str, entry: Json, listed_config: Json | None) -> Member:
        group, vm = self._group, self._vm_of(entry)
        config, preserved = None, _complete_state(entry.get("preservedStateFromConfig", {}))
        if listed_config:
            state = _complete_state(listed_config.get("preservedState", {}))
            config = Config(state, listed_config.get("status", "EFFECTIVE"))
            preserved = state if config.status in ("EFFECTIVE", "APPLYING") else preserved
        named = entry.get("version", {})
        version = self._version(named) if "instanceTemplate" in named else group.versions[0]
        member = Member(
            entry.get("instance") or vm_link(group, group.zones[0], name),
            Spec(version, self._all_instances(entry, vm, version, preserved), preserved),
            entry["targetStatus"] if entry.get("targetStatus") in SIZE_FIELDS else "RUNNING",
            config,
            vm,
            entry.get("currentAction", "NONE"),
            from_policy=_complete_state(entry.get("preservedStateFromPolicy", {})),
            last_error=next(iter(dig(entry, "lastAttempt.errors.errors", ())), None),
        )
        if vm is not None:
            member.selection = self._selection(vm)
            states = {check.get("detailedHealthState", "UNKNOWN") for check in entry.get("instanceHealth", ())}
            if states - {member.health}:
                member.ailment = {"state": min(states - {member.health}), "since": vm.get("lastStartTimestamp")}
        end = dig(entry, "scheduling.terminationTimestamp")
        if end := end or dig(vm or {}, "resourceStatus.scheduling.terminationTimestamp"):
            member.expiry = self._world.clock.at(millis_of(end), Task("member.expire", (group, member)))
        return member

    def _all_instances(self, entry: Json, vm: Json | None, version: Version, preserved: Json) -> Json:
        """The API tells only whether a member is behind. What it has is then what its VM adds to its template."""
        current, revision = self._group.all_instances, dig(entry, "allInstancesConfig.revision")
        up_to_date = revision is not None and revision == self._group.all_instances_revision
        if vm is None or up_to_date or dig(self._status, "allInstancesConfig.effective", True):
            return current
        properties, own = version.template["properties"], (*specs.MEMBERSHIP_KEYS, *preserved.get("metadata", ()))
        base = {"labels": properties.get("labels", {}), "metadata": omit(metadata_of(properties), *own)}
        has = {"labels": vm.get("labels", {}), "metadata": omit(metadata_of(vm), *own)}
        if all(has[kind] == base[kind] | current.get(kind, {}) for kind in has):
            return current
        added = {kind: {key: value for key, value in has[kind].items() if base[kind].get(key) != value} for kind in has}
        return {kind: items for kind, items in added.items() if items}

    def _selection(self, vm: Json) -> Json:
        machine = last_segment(vm["machineType"])
        for selection in dig(self._group.manager, "instanceFlexibilityPolicy.instanceSelections", {}).values():
            if machine in selection.get("machineTypes", ()):
                chosen: Json = clone(selection)
                return chosen | {"machineTypes": [machine]}
        return {}


def _age(member: Member) -> float:
    return millis_of(member.vm["creationTimestamp"]) if member.vm else float("inf")


def _complete_state(state: Json) -> Json:
    for disk in state.get("disks", {}).values():
        fill(disk, mode="READ_WRITE", autoDelete="NEVER")
    for kind in specs.IP_KINDS:
        for kept in state.get(kind, {}).values():
            fill(kept, autoDelete="NEVER")
    return {kind: items for kind, items in state.items() if items}
