"""The emulator's project: what it holds, and what harm comes to that."""

from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

from dev.sweep.world import World
from gcefleet.emulator.fleet import disks, vms
from gcefleet.emulator.world.store import Store
from tests.support.cloud import IN_REGION, IN_ZONE
from tests.support.terraform import PROJECT

UNITS = {"instances": "VM", "disks": "disk", "addresses": "address"}


class Harm(NamedTuple):
    deed: str  # "delete", "stop" or "detach". To recreate is to delete first.
    unit: str
    name: str
    vm: str = ""  # The one that had the disk.

    def __str__(self):
        return f"{self.deed} {self.unit} {self.name}" + (f" of {self.vm}" if self.vm else "")


class Site(World):
    def __init__(self, regional):
        super().__init__()
        self.group_path = f"{IN_REGION if regional else IN_ZONE}/instanceGroupManagers/fleet"
        self._inside = self._emulator.world

    def all(self, collection):
        found = self._inside.store.everywhere(collection)
        return {each["name"]: each for each in found if each["selfLink"].project == PROJECT}

    def members(self):
        return {name: each for group in self._inside.groups.values() for name, each in group.members.items()}

    def config(self, name):
        """The state that a member's per-instance config preserves."""
        config = getattr(self.members().get(name), "config", None)
        return config.preserved if config and not config.removed else None

    def holders(self):
        """The VM of each attached disk."""
        return {disk["source"].name: name for name, vm in self.all("instances").items() for disk in vm["disks"]}

    @contextmanager
    def watching(self):
        """Gives a list, which fills with the harm that comes to what is there now."""
        harms, holders = [], self.holders()
        old = {each["id"] for collection in UNITS for each in self.all(collection).values()}
        running = {each["id"] for each in self.all("instances").values() if each["status"] == "RUNNING"}
        remove, set_status, release = Store.remove, vms.set_status, disks.release

        def removing(store, link):
            if store.get(link)["id"] in old:
                unit = UNITS[link.parent.name]
                harms.append(Harm("delete", unit, link.name, holders.get(link.name, "") if unit == "disk" else ""))
            remove(store, link)

        def setting_status(world, vm, status):
            if vm["id"] in running and vm["status"] == "RUNNING" != status:
                harms.append(Harm("stop", "VM", vm["name"]))
            set_status(world, vm, status)

        def releasing(world, entry, delete):
            disk = world.store.find(entry["source"])
            if disk and disk["id"] in old and disk["name"] in holders:
                harms.append(Harm("detach", "disk", disk["name"], holders[disk["name"]]))
            release(world, entry, delete)

        with (
            mock.patch.object(Store, "remove", removing),
            mock.patch.object(vms, "set_status", setting_status),
            mock.patch.object(disks, "release", releasing),
        ):
            yield harms
