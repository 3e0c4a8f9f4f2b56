"""The methods of managed instance groups: the manager itself, its members and their per-instance configs."""

from collections.abc import Iterator, Sequence
from functools import partial

from gcefleet.emulator.documents import Json, clone, dig, fill, merge_patch, overwrite, pick
from gcefleet.emulator.errors import (
    ApiError,
    already_exists,
    bad_request,
    check_fingerprint,
    in_use,
    invalid,
    not_ready,
)
from gcefleet.emulator.fields import Fields, check_name, millis_of
from gcefleet.emulator.fleet import specs
from gcefleet.emulator.fleet.controller import Controller
from gcefleet.emulator.fleet.members import SHUTDOWN_SECONDS
from gcefleet.emulator.fleet.placement import version_targets, vm_link
from gcefleet.emulator.fleet.specs import IP_KINDS
from gcefleet.emulator.links import Link, parse_link
from gcefleet.emulator.rules import groups as rules
from gcefleet.emulator.rules.groups import check_batch, check_group, check_scalable, check_size
from gcefleet.emulator.rules.machines import check_suspendable
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection
from gcefleet.emulator.services.groups.documents import (
    config_view,
    fill_defaults,
    is_placed,
    manager_fingerprint,
    manager_view,
    member_view,
    resolve_links,
)
from gcefleet.emulator.services.lists import page
from gcefleet.emulator.services.service import Request, fail_later
from gcefleet.emulator.world.group import SIZE_FIELDS, Config, Disruption, Group, Member, Version, zones_of


class InstanceGroupManagers(Collection):
    names = ("instanceGroupManagers", "regionInstanceGroupManagers")
    verbs = (
        *(*STANDARD_VERBS, "patch", "resize", "setInstanceTemplate", "setTargetPools"),
        *("listManagedInstances", "listErrors", "deleteInstances", "abandonInstances", "recreateInstances"),
        *("applyUpdatesToInstances", "stopInstances", "startInstances", "suspendInstances", "resumeInstances"),
        *("createInstances", "listPerInstanceConfigs", "updatePerInstanceConfigs", "patchPerInstanceConfigs"),
        "deletePerInstanceConfigs",
    )
    kind = "instanceGroupManager"
    scopes = ("regions", "zones")
    delete_seconds = SHUTDOWN_SECONDS + 1  # The operation ends after the last VM has gone.

    def create(self, request: Request, link: Link) -> None:
        manager = request.body
        request.fields.need("targetSize")
        manager.pop("fingerprint", None)
        versions, used = self._complete(manager, link)
        rules.check_percentages(request.fields, link)
        if self.store.find(manager["instanceGroup"]):
            raise already_exists(manager["instanceGroup"])
        self.store.add(link, self.kind, manager, used)
        owner = "Instance Group Manager" if link.zone else "Regional Instance Group Manager"
        description = (
            f"This instance group is controlled by {owner} '{link.name}'. To modify instances in this group, use the "
            f"{owner} API: https://cloud.google.com/compute/docs/reference/latest/instanceGroupManagers"
        )
        self.store.add(manager["instanceGroup"], "instanceGroup", {"description": description})
        group = self.world.groups[link] = Group(manager, versions)
        if group.all_instances:
            group.all_instances_revision = self.world.clock.timestamp()
        Controller(self.world, group).reconcile()

    def view(self, resource: Json) -> Json:
        return manager_view(self.world.groups[resource["selfLink"]])

    def polled(self, request: Request, resource: Json) -> None:
        request.wait_for(self.world.groups[resource["selfLink"]])

    def begin_delete(self, resource: Json) -> None:
        super().begin_delete(resource)
        if users := self.store.users_in(resource["instanceGroup"], "backendServices"):
            raise in_use(resource["selfLink"], users[0])
        Controller(self.world, self.world.groups[resource["selfLink"]]).dissolve()

    def finish_delete(self, resource: Json) -> None:
        del self.world.groups[resource["selfLink"]]
        for resize_request in self.store.all(resource["selfLink"] / "resizeRequests"):
            self.store.remove(resize_request["selfLink"])
        self.store.remove(resource["instanceGroup"])
        super().finish_delete(resource)

    def patch(self, request: Request) -> Json:
        return self._change(request, request.body)

    def resize(self, request: Request) -> Json:
        if request.query["size"] < 0:
            raise invalid("size", request.query["size"], "Must be greater than or equal to 0")
        return self._change(request, {"targetSize": request.query["size"]})

    def set_instance_template(self, request: Request) -> Json:
        return self._change(request, {"instanceTemplate": request.fields.need("instanceTemplate")})

    def set_target_pools(self, request: Request) -> Json:
        return self._change(request, {"targetPools": None} | request.body)

    def _change(self, request: Request, patch: Json) -> Json:
        group = self._group_to_change(request)
        check_fingerprint(patch.pop("fingerprint", None), manager_fingerprint(group))
        manager = _merge(group.manager, patch)
        versions, used = self._complete(manager, group.link)
        _check_change(group, manager)
        templates = [version.template for version in versions]
        if group.requested:
            added = len(versions) > len(group.versions)
            Fields(manager).refuse("versions", added, "None can be added while a resize request is accepted.")
            rules.check_queueing(Fields(manager), group.link, templates, is_placed(self.world, group.link, templates))
        if group.autoscaler:
            check_scalable(manager, templates, group.autoscaler, group.has_configs)
        if "updatePolicy" in patch:
            rules.check_percentages(Fields(manager), group.link)

        old_policy, old_all_instances = group.stateful_policy, group.all_instances
        pools_change = set(manager.get("targetPools", [])) != set(group.manager.get("targetPools", []))
        overwrite(group.manager, manager)
        group.versions = versions
        self.store.set_uses(group.link, used)
        controller = Controller(self.world, group)
        if group.all_instances != old_all_instances:
            group.all_instances_revision = self.world.clock.timestamp()
        if group.stateful_policy != old_policy:
            controller.apply_stateful_policy()
        controller.reconcile()
        if pools_change and not group.rollout.waiting:  # A rollout would take a busy member for one that is down.
            for member in group.active():
                controller.members.rejoin_pools(member)
        return self.acknowledge(request, group.manager)

    def _complete(self, manager: Json, link: Link) -> tuple[list[Version], list[Link]]:
        """Complete and check a manager. Returns its versions, and all the resources that it uses."""
        fill_defaults(self.world, manager, link)
        used = resolve_links(self.world, manager, link)
        versions = [Version(v.get("name"), self.store.get(v["instanceTemplate"])) for v in manager["versions"]]
        templates = [version.template for version in versions]
        rules.check_group(Fields(manager), link, templates, is_placed(self.world, link, templates))
        return versions, used

    # The group that a call is about.

    def _group_to_read(self, request: Request) -> Group:
        group = self.world.groups[self.store.get(request.target)["selfLink"]]
        request.wait_for(group)
        return group

    def _group_to_change(self, request: Request) -> Group:
        return self.world.groups[self.world.lookup(request.target)["selfLink"]]

    # The methods that list the members or act on chosen ones.

    def list_managed_instances(self, request: Request) -> Json:
        group = self._group_to_read(request)
        pageless = group.manager["listManagedInstancesResults"] == "PAGELESS"
        items, token = page(request, group.members, partial(member_view, group, self._unlinked(group)), pageless)
        return {"managedInstances": items, "nextPageToken": token}

    def list_errors(self, request: Request) -> Json:
        errors = {f"{index:04}": error for index, error in enumerate(self._group_to_read(request).errors)}
        items, token = page(request, errors, dict)
        return {"items": items, "nextPageToken": token}

    def delete_instances(self, request: Request) -> Json:
        return self._remove(request, abandon=False)

    def abandon_instances(self, request: Request) -> Json:
        return self._remove(request, abandon=True)

    def recreate_instances(self, request: Request) -> Json:
        group = self._group_to_change(request)
        controller, targets = Controller(self.world, group), version_targets(group)
        for member in _chosen(request, group):
            spec = specs.wanted_spec(group, member, targets.get(member, member.spec.version))
            controller.members.update(member, spec, Disruption.REPLACE)
        return self.acknowledge(request, group.manager)

    def apply_updates_to_instances(self, request: Request) -> Json:
        group = self._group_to_change(request)
        body = request.body
        everyone = body.get("allInstances")
        request.fields.refuse("allInstances", everyone and "instances" in body, "It cannot be used with instances.")
        minimal = Disruption[body.get("minimalAction", "NONE")]
        allowed = Disruption[body.get("mostDisruptiveAllowedAction", "REPLACE")]
        targets = version_targets(group)

        updates = []
        for member in targets if everyone else _chosen(request, group):
            if member.superseded:
                continue
            spec = specs.wanted_spec(group, member, targets[member])
            disruption = max(minimal, specs.disruption_needed(member, spec))
            if disruption > allowed:
                raise ApiError(
                    400,
                    "invalid",
                    f"Effective update action for instance '{member.link}' is {disruption.name}, which is greater "
                    f"than the most disruptive allowed action {allowed.name}.",
                )
            updates.append((member, spec, disruption))
        controller = Controller(self.world, group)
        for update in updates:
            controller.update(*update)
        return self.acknowledge(request, group.manager)

    def stop_instances(self, request: Request) -> Json:
        return self._move(request, "RUNNING", "STOPPED")

    def start_instances(self, request: Request) -> Json:
        return self._move(request, "STOPPED", "RUNNING")

    def suspend_instances(self, request: Request) -> Json:
        return self._move(request, "RUNNING", "SUSPENDED")

    def resume_instances(self, request: Request) -> Json:
        return self._move(request, "SUSPENDED", "RUNNING")

    def _move(self, request: Request, source: str, target: str) -> Json:
        """Members pass from one of the group's pools to another, and both target sizes follow."""
        group = self._group_to_change(request)
        chosen = _chosen(request, group)
        for member in chosen:
            if member.target_status != source:
                raise invalid("resource.instances", member.link, f"It must be {source}, not {member.target_status}.")
            if member.action != "NONE" or member.vm is None or member.superseded:
                raise not_ready(member.link)
            if target == "SUSPENDED":
                check_suspendable(member.vm)
        changes = {SIZE_FIELDS[source]: -len(chosen), SIZE_FIELDS[target]: len(chosen)}
        sizes = {field: group.manager[field] + change for field, change in changes.items()}
        _check_resize(group, group.manager | sizes)
        placed = is_placed(self.world, group.link, group.templates)
        check_group(Fields(clone(group.manager) | sizes), group.link, group.templates, placed)

        group.manager.update(sizes)
        controller = Controller(self.world, group)
        forced = request.body.get("forceStop") or request.body.get("forceSuspend")
        warm_up = 0 if forced else dig(group.manager, "standbyPolicy.initialDelaySec", 0)
        for member in chosen:
            assert member.vm is not None
            age = (self.world.clock.millis - millis_of(member.vm["creationTimestamp"])) / 1000
            controller.members.move(member, target, max(0, warm_up - age))
        controller.reconcile()
        return self.acknowledge(request, group.manager)

    def _remove(self, request: Request, abandon: bool) -> Json:
        group = self._group_to_change(request)
        members = _chosen(request, group) if abandon else self._to_delete(request, group)
        for link, waiting in group.requested.items():
            request.fields.refuse("instances", set(waiting) & set(members), f"They are waiting for '{link}'.")
        if group.is_bulk:
            _check_resize(group, group.manager | {"targetSize": max(0, group.manager["targetSize"] - len(members))})
        Controller(self.world, group).remove(members, abandon)
        return self.acknowledge(request, group.manager)

    def _unlinked(self, group: Group) -> set[Member]:
        """The members that have no URL."""
        return set() if self.world.conditions.assumes("queued_member_has_url") else group.queued()

    def _to_delete(self, request: Request, group: Group) -> list[Member]:
        """Only this method takes bare names."""
        check_batch(request.fields, "instances")
        fields, references = request.fields, request.body["instances"]
        names = [reference for reference in references if "/" not in reference]
        if not names:
            members, unlinked = _chosen(request, group), self._unlinked(group)
            fields.refuse("instances", unlinked.intersection(members), "Queued instances can be deleted only by name.")
            return members
        fields.refuse("instances", len(names) < len(references), "URLs and names cannot be mixed in one request.")
        unplaced = vm_link(group, group.zones[0], "").parent
        links = [group.members[name].link if name in group.members else unplaced / name for name in names]
        members = _chosen(request, group, links)
        if not self.world.conditions.assumes("name_deletes_any_member"):
            fields.refuse("instances", set(members) - group.queued(), "The URL is malformed.")
        return members

    # Per-instance configs, and named members, which are made from them.

    def create_instances(self, request: Request) -> Json:
        group = self._group_to_change(request)
        configs = {
            name: self._first_config(group, entry) for name, entry in _config_entries(request, group, "instances")
        }
        if taken := next((group.members[name] for name in configs if name in group.members), None):
            message = f"Resource {taken.link} is already a member of {group.link}."
            return fail_later(self.world, request, ApiError(400, "memberAlreadyExists", message))
        _check_resize(group, group.manager | {"targetSize": group.manager["targetSize"] + len(configs)})
        Controller(self.world, group).create_named(configs)
        return self.acknowledge(request, group.manager)

    def list_per_instance_configs(self, request: Request) -> Json:
        members = {name: member for name, member in self._group_to_read(request).members.items() if member.config}
        items, token = page(request, members, config_view)
        return {"items": items, "nextPageToken": token}

    def update_per_instance_configs(self, request: Request) -> Json:
        return self._write_configs(request, merge=False)

    def patch_per_instance_configs(self, request: Request) -> Json:
        return self._write_configs(request, merge=True)

    def delete_per_instance_configs(self, request: Request) -> Json:
        group = self._group_to_change(request)
        check_batch(request.fields, "names")
        members = [_member(group, name, f"resource.names[{i}]") for i, name in enumerate(request.body["names"])]
        for member in members:
            if member.config and not member.config.removed:
                member.config.status = "UNAPPLIED_DELETION"
        Controller(self.world, group).reconcile()
        return self.acknowledge(request, group.manager)

    def _first_config(self, group: Group, entry: Fields) -> Config | None:
        preserved = self._complete_state(group, entry, entry.get("preservedState", {}), group.zones)
        fact = "name_alone_stores_config" if entry.get("preservedState") is None else "empty_state_stores_config"
        return Config(preserved) if preserved or self.world.conditions.assumes(fact) else None

    def _write_configs(self, request: Request, merge: bool) -> Json:
        group = self._group_to_change(request)
        changes = []
        for name, entry in _config_entries(request, group, "perInstanceConfigs"):
            member = _member(group, name, f"{entry.path}.name")
            entry.refuse("name", member.departing, "The instance is being deleted or abandoned.")
            check_fingerprint(entry.get("fingerprint"), config_view(member)["fingerprint"] if member.config else None)
            base = member.config.preserved if merge and member.config and not member.config.removed else {}
            state = merge_patch({"preservedState": base}, entry.document).get("preservedState", {})
            changes.append((member, self._complete_state(group, entry, state, [member.zone])))
        for member, preserved in changes:
            applied = "EFFECTIVE" if member.action == "NONE" else "APPLYING"
            member.config = Config(preserved, applied if preserved == member.spec.preserved else "UNAPPLIED")
        Controller(self.world, group).reconcile()
        return self.acknowledge(request, group.manager)

    def _complete_state(self, group: Group, entry: Fields, state: Json, zones: list[str]) -> Json:
        """Check a preserved state, whose disks must be in one of `zones`, and fill in its defaults and links."""
        path, project = f"{entry.path}.preservedState", group.link.project
        rules.check_metadata_overlap(Fields(group.manager), set(state.get("metadata", ())))
        for device, kept in state.get("disks", {}).items():
            disk = Fields(fill(kept, mode="READ_WRITE", autoDelete="NEVER"), f"{path}.disks[{device}]")
            source = kept["source"] = self.world.resolve(disk.need("source"), "disks", project, f"{disk.path}.source")
            disk.refuse("source", source.zone not in zones, "The disk must be in the zone of the instance.")
            disk.refuse(
                "autoDelete",
                kept["mode"] == "READ_ONLY" and kept["autoDelete"] != "NEVER",
                "A read-only disk cannot be deleted with its instance.",
            )
            zones = [source.scope.name]
        for kind in IP_KINDS:
            for nic, kept in state.get(kind, {}).items():
                address = fill(kept, autoDelete="NEVER").get("ipAddress", {})
                if "address" in address:
                    field = f"{path}.{kind}[{nic}].ipAddress.address"
                    address["address"] = self.world.resolve(address["address"], "addresses", project, field)
        return {kind: items for kind, items in state.items() if items}


def _merge(old: Json, patch: Json) -> Json:
    manager = merge_patch(old, patch)
    if patch.get("instanceTemplate") and not patch.get("versions"):
        manager.pop("versions", None)
    # A selection is replaced whole: the official provider drops a rank by leaving it out, and its tests pass.
    for name, selection in dig(patch, "instanceFlexibilityPolicy.instanceSelections", {}).items():
        if selection is not None:
            manager["instanceFlexibilityPolicy"]["instanceSelections"][name] = merge_patch({}, selection)
    # Fixed and percent are alternatives, so the one that is sent displaces the other.
    for limit in ("maxSurge", "maxUnavailable"):
        if sent := [key for key, value in dig(patch, f"updatePolicy.{limit}", {}).items() if value is not None]:
            manager["updatePolicy"][limit] = pick(manager["updatePolicy"][limit], *sent)
    return manager


def _check_change(group: Group, manager: Json) -> None:
    old, new = Fields(group.manager), Fields(manager)
    for field in ("name", "targetSizePolicy.mode"):
        new.refuse(field, new.get(field) != old.get(field), "It cannot be changed.")
    moved = set(zones_of(manager, group.link)) != set(group.zones)
    new.refuse("distributionPolicy.zones", moved, "The zones of a group cannot be changed.")
    workload = "resourcePolicies.workloadPolicy"
    if new.get(workload) not in (None, old.get(workload)) and group.active():
        raise bad_request("Workload policy update is not allowed when the MIG has instances.")
    _check_resize(group, manager)
    if configs := [member.config for member in group.members.values() if member.config and not member.config.removed]:
        rules.check_stateful(new, group.link)
        rules.check_metadata_overlap(new, {key for config in configs for key in config.preserved.get("metadata", {})})


def _chosen(request: Request, group: Group, references: Sequence[str] = ()) -> list[Member]:
    """The members that the body's `instances` name, or that `references` do in their place."""
    check_batch(request.fields, "instances")
    members: dict[Member, None] = {}
    for index, reference in enumerate(references or request.body["instances"]):
        field = f"resource.instances[{index}]"
        link = parse_link(reference, "instances", request.project, field)
        if link.project != request.project or link.region != group.link.region or link.zone not in group.zones:
            raise invalid(field, reference, "The instance is not in a zone of the group.")
        member = group.members.get(link.name)
        if member is not None and member.link == link and not member.departing:
            members[member] = None
        elif not request.body.get("skipInstancesOnValidationError"):
            leaving = member is not None and member.link == link
            problem = "is already being deleted or abandoned from" if leaving else "is not a member of"
            raise invalid(field, reference, f"Instance '{link}' {problem} '{group.link}'.")
    return list(members)


def _config_entries(request: Request, group: Group, field: str) -> Iterator[tuple[str, Fields]]:
    """The configs in a request, with their names."""
    check_batch(request.fields, field)
    if group.autoscaler:
        check_scalable(group.manager, group.templates, group.autoscaler, has_configs=True)
    rules.check_stateful(Fields(group.manager), group.link)
    seen = set()
    for entry in request.fields.each(field):
        name = check_name(entry.get("name"), f"{entry.path}.name")
        entry.refuse("name", name in seen, "The name is given twice.")
        seen.add(name)
        yield name, entry


def _member(group: Group, name: str, field: str) -> Member:
    if name not in group.members:
        raise invalid(field, name, f"Instance '{name}' is not a member of '{group.link}'.")
    return group.members[name]


def _check_resize(group: Group, manager: Json) -> None:
    """`manager` is the group's manager as it would be afterwards."""
    check_size(Fields(manager), group.link)
    old, new = group.manager["targetSize"], manager["targetSize"]
    if new != old and group.scaling_mode != "OFF" and not group.link.zone:
        raise ApiError(
            412, "conditionNotMet", "Resizing of autoscaled regional managed instance groups is not allowed."
        )
    if new != old and group.requested:
        raise bad_request("A managed instance group cannot be resized while it has an accepted resize request.")
    if group.is_bulk and new > old > 0:
        raise bad_request("A managed instance group in BULK target size mode can grow only from size 0.")
    if group.bulk_waiting and old > new > 0:
        raise bad_request("While a bulk operation is in progress, the group can shrink only to size 0.")
