"""`bulkInsert`: many VMs from one description, in a zone or wherever a region has room."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json, clone, omit, pick
from gcefleet.emulator.fields import Fields, check_name
from gcefleet.emulator.fleet import power, supply, vms
from gcefleet.emulator.fleet.members import BOOT_SECONDS
from gcefleet.emulator.links import Link, last_segment, zone_scope
from gcefleet.emulator.services.instance_properties import check_hostname, read_properties, template_properties
from gcefleet.emulator.services.instances import discard, existing_disks
from gcefleet.emulator.services.service import Request, Service, fail_later
from gcefleet.emulator.world import World
from gcefleet.emulator.world.clock import task

MAX_COUNT = 5000
_MAX_MACHINE_TYPES = 10
_AI_ZONE = re.compile(r"-ai[0-9]+[a-z]$")  # Used only when it is listed.
_PATTERN = re.compile(r"([^#]*)(#{1,18})([^#]*)")


@dataclass(slots=True)
class _Option:
    """One way to make a VM: a zone, and properties that are complete for it."""

    zone: Link
    preference: int
    properties: Json


class BulkInserts(Service):
    names = ("instances", "regionInstances")
    verbs = ("bulkInsert",)

    def bulk_insert(self, request: Request) -> Json:
        body = request.fields
        named = body.get("perInstanceProperties", {})
        body.document.setdefault("count", str(len(named)) if named else body.need("count"))
        body.between("count", 1, MAX_COUNT)
        count = int(body.get("count"))
        body.between("minCount", 0, count)
        least = int(body.get("minCount", 0)) or count
        limits = self._limits(request)
        names = self._names(body, count, [*limits])
        options = self._options(request, [*limits], names[0])
        shape = body.get("locationPolicy.targetShape", "ANY_SINGLE_ZONE")
        if shape == "ANY_SINGLE_ZONE":
            best = max(limits, key=lambda zone: min(count, limits[zone], self._room(zone, options)))
            options = [option for option in options if option.zone == best]

        made: list[tuple[Json, _Option]] = []
        population = Counter[Link]()
        try:
            for name in names:
                allowed = [option for option in options if population[option.zone] < limits[option.zone]]
                body.refuse("locationPolicy", not allowed, "Its constraints leave no zone for the instances.")
                option = self._choose(allowed, population, balanced=shape == "BALANCED")
                made.append((self._stage(option, name, named.get(name, {})), option))
                population[option.zone] += 1
        except errors.ApiError as error:
            if not made and error.status == 400 and error.reason != "quotaExceeded":
                raise
            if len(made) < least:
                for vm, option in made:
                    discard(vm, existing_disks(option.properties)).run(self.world)
                return self._report(request, fail_later(self.world, request, error), [])
        return self._launch(request, [vm for vm, _ in made], population)

    def _limits(self, request: Request) -> dict[Link, float]:
        """The zones that may be used, each with the most VMs that it may get."""
        scope, policy = request.path.scope, request.fields.part("locationPolicy")
        if scope.zone:
            for field in ("locationPolicy.locations", "locationPolicy.zones", "instanceFlexibilityPolicy"):
                request.fields.refuse(field, request.fields.get(field), "It is supported only in a regional request.")
            return {scope: math.inf}
        offered = self.world.catalog.regions[scope.name]
        listed = [last_segment(entry.need("zone")) for entry in policy.each("zones")]
        wishes = {last_segment(key): Fields(wish, policy.path) for key, wish in policy.get("locations", {}).items()}
        for zone in (*listed, *wishes):
            if zone not in offered:
                raise errors.invalid(policy.path, zone, f"It is not a zone of {scope.name}.")
        limits: dict[Link, float] = {}
        for zone in listed or [zone for zone in offered if not _AI_ZONE.search(zone)]:
            wish = wishes.get(zone, Fields({}))
            wish.between("constraints.maxCount", 0, 2**31)
            if wish.get("preference") != "DENY":
                limits[zone_scope(scope.project, zone)] = wish.get("constraints.maxCount", math.inf)
        policy.refuse("locations", not limits, "At least one zone must be allowed.")
        return limits

    def _names(self, body: Fields, count: int, zones: list[Link]) -> list[str]:
        taken = {vm["name"]: vm["selfLink"] for zone in zones for vm in self.store.all(zone / "instances")}
        if named := body.get("perInstanceProperties"):
            body.refuse("namePattern", body.get("namePattern"), "It cannot be combined with perInstanceProperties.")
            body.refuse("count", count != len(named), "It must equal the number of perInstanceProperties.")
            for name, own in named.items():
                check_name(name, "resource.perInstanceProperties")
                check_hostname(Fields(own, f"resource.perInstanceProperties[{name}]"))
                if name in taken:
                    raise errors.already_exists(taken[name])
            return list(named)
        text = body.need("namePattern")
        pattern = _PATTERN.fullmatch(text)
        if pattern is None:
            raise errors.invalid("resource.namePattern", text, "It must have one run of 1 to 18 '#' characters.")
        head, digits, tail = pattern[1], len(pattern[2]), pattern[3]
        check_name(text.replace("#", "0"), "resource.namePattern")
        numbered = re.compile(f"{head}([0-9]{{{digits}}}){tail}")
        first = 1 + max((int(match[1]) for name in taken if (match := numbered.fullmatch(name))), default=0)
        body.refuse("namePattern", first + count > 10**digits, f"It has too few digits for {count} more instances.")
        return [f"{head}{number:0{digits}}{tail}" for number in range(first, first + count)]

    def _options(self, request: Request, zones: list[Link], name: str) -> list[_Option]:
        body = request.fields
        reference = body.get("sourceInstanceTemplate")
        inherited = template_properties(self.world, reference, zones[0]) if reference else {}
        stated = body.get("instanceProperties", {}) if reference else body.need("instanceProperties")
        selections = body.get("instanceFlexibilityPolicy.instanceSelections", {}).values()
        variants = [
            pick(selection, "disks", "minCpuPlatform") | {"machineType": machine}
            for selection in sorted(selections, key=lambda selection: int(selection.get("rank", 0)))
            for machine in selection.get("machineTypes", [])
        ]
        why = f"At most {_MAX_MACHINE_TYPES} machine types are allowed."
        body.refuse("instanceFlexibilityPolicy", len(variants) > _MAX_MACHINE_TYPES, why)
        options = []
        for preference, variant in enumerate(variants or [{}]):
            wanted = Fields(stated | variant, "resource.instanceProperties")
            wanted.refuse("machineType", "/" in wanted.get("machineType", ""), "It takes a name, not a URL.")
            for zone in zones:
                link = zone / "instances" / name
                properties = read_properties(self.world, link, clone(wanted.document), inherited, wanted.path)
                options.append(_Option(zone, preference, properties))
        return options

    def _room(self, zone: Link, options: list[_Option]) -> float:
        return sum(supply.room(self.world, zone, option.properties) for option in options if option.zone == zone)

    def _choose(self, options: list[_Option], population: Counter[Link], balanced: bool) -> _Option:
        def rank(option: _Option) -> tuple[bool, int, int]:
            full = supply.room(self.world, option.zone, option.properties) < 1
            return full, population[option.zone] if balanced else 0, option.preference

        return min(options, key=rank)

    def _stage(self, option: _Option, name: str, own: Json) -> Json:
        """A VM that holds its machine, or an error and no trace of it."""
        vm = vms.create(self.world, option.zone / "instances" / name, option.properties | omit(own, "name"))
        try:
            power.check_room(self.world, vm)
        except errors.ApiError:
            discard(vm, existing_disks(option.properties)).run(self.world)
            raise
        vms.set_status(self.world, vm, "STAGING")
        return vm

    def _launch(self, request: Request, made: list[Json], population: Counter[Link]) -> Json:
        inserts = [power.boot_staged(self.world, vm) for vm in made]
        statuses = {
            f"zones/{zone.name}": {"status": "CREATING", "targetVmCount": count, "createdVmCount": 0}
            for zone, count in population.items()
        }
        operation = self.world.operations.open(request.verb, request.path)
        operation["instancesBulkInsertOperationMetadata"] = {"perLocationStatus": statuses}
        self.world.operations.end(operation, _conclude(operation, inserts), BOOT_SECONDS)
        return self._report(request, operation, inserts)

    def _report(self, request: Request, operation: Json, inserts: list[Json]) -> Json:
        """Clients learn which VMs were made by listing the operations of the group."""
        operation["targetLink"] = Link(f"projects/{request.project}")
        for member in (operation, *inserts):
            member["operationGroupId"] = operation["id"]
        return operation


@task("vm.conclude_bulk")
def _conclude(world: World, operation: Json, inserts: list[Json]) -> None:
    statuses = operation["instancesBulkInsertOperationMetadata"]["perLocationStatus"]
    for insert in inserts:
        status = statuses[f"zones/{insert['selfLink'].zone}"]
        status.update(status="DONE", createdVmCount=status["createdVmCount"] + 1)
