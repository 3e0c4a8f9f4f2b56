"""Data sources for what a project has: zones, machine types and its default service account."""

from typing import Self

from gcefleet.compute.data_source import DataSource, filtered
from gcefleet.compute.links import name_of
from gcefleet.compute.resource import Regional, Zonal
from gcefleet.compute.session import Session
from gcefleet.model import Block, Bool, Codec, Enum, Int, Json, Many, SetOf, Str, StrList
from gcefleet.terraform.values import DiagnosticError


class Zones(Regional, DataSource):
    """The zones of a region."""

    terraform = "google_compute_zones"
    id_forms = ("projects/{project}/regions/{region}",)

    region = Regional.region.but(mode="optional")
    status = Enum("Only the zones in this state.", ("UP", "DOWN"), local=True)
    names = StrList("Names of the zones, sorted.", mode="output", api=None)

    async def look_up(self, session: Session) -> Self:
        self.names = sorted(
            zone["name"]
            for zone in await session.compute.list(f"projects/{name_of(self.project)}/zones")
            if name_of(zone["region"]) == name_of(self.region) and self.status in ("", zone["status"])
        )
        return self


class _AsList(Codec):
    def decode(self, value: Json) -> list[Json]:
        return [value]


class BuiltInAccelerators(Block):
    guest_accelerator_type = Str("Kind of accelerator.", mode="output")
    guest_accelerator_count = Int("Number of accelerators.", mode="output")


class Deprecation(Block):
    state = Str("ACTIVE, DEPRECATED, OBSOLETE or DELETED.", mode="output")
    replacement = Str("URL of the machine type to use instead.", mode="output")


class BundledSsds(Block):
    default_interface = Str("How the guest sees them, unless the VM says otherwise.", mode="output")
    partition_count = Int("Number of partitions.", mode="output")


class MachineType(Block):
    name = Str("Its name.", mode="output")
    description = Str("Its description.", mode="output")
    self_link = Str("Its URL.", mode="output")
    architecture = Str("X86_64 or ARM64, where Google says.", mode="output")
    guest_cpus = Int("Number of vCPUs.", mode="output")
    is_shared_cpus = Bool("It shares a physical core.", mode="output", api="isSharedCpu")
    memory_mb = Int("Memory in MB.", mode="output")
    maximum_persistent_disks = Int("Most disks that a VM can have.", mode="output")
    maximum_persistent_disks_size_gb = Int("Their greatest total size.", mode="output")
    accelerators = Many(BuiltInAccelerators, "Accelerators that come with it.", mode="output")
    bundled_local_ssds = SetOf(BundledSsds, "Local SSDs that come with it.", mode="output", wire=_AsList())
    deprecated = SetOf(Deprecation, "Present if it is on its way out.", mode="output", wire=_AsList())


class MachineTypes(Zonal, DataSource):
    """The machine types of a zone."""

    terraform = "google_compute_machine_types"

    filter = Str("A Compute Engine list filter.", local=True)
    machine_types = Many(MachineType, "Those that match.", mode="output", api="items")

    def own_id(self) -> str:
        return f"{self.scope_path()}/machineTypes/filters/{self.filter}"

    async def look_up(self, session: Session) -> Self:
        return self.from_api({"items": await filtered(f"{self.scope_path()}/machineTypes", self.filter, session)}, self)


class DefaultServiceAccount(DataSource):
    """A project's default service account for Compute Engine."""

    terraform = "google_compute_default_service_account"

    email = Str("Its address.", mode="output", api="defaultServiceAccount")
    member = Str("The account as an IAM principal.", mode="output", api=None)
    name = Str("Its path in IAM.", mode="output", api=None)
    display_name = Str("Its name for people. Empty with a custom endpoint.", mode="output", api=None)
    unique_id = Str("Its numeric id. Empty with a custom endpoint.", mode="output", api=None)

    def own_id(self) -> str:
        return self.name

    async def look_up(self, session: Session) -> Self:
        project = f"projects/{name_of(self.project)}"
        found = self.from_api(await session.compute.get(project), self)
        if not found.email:
            raise DiagnosticError("No default service account", f"{project} has none.", ("project",))
        account = await _in_iam(found.email, session)
        found.member = f"serviceAccount:{found.email}"
        found.name = account.get("name", f"{project}/serviceAccounts/{found.email}")
        found.display_name, found.unique_id = account.get("displayName", ""), account.get("uniqueId", "")
        return found


async def _in_iam(email: str, session: Session) -> Json:
    if (iam := session.compute.neighbour("iam")) is None:
        return {}
    try:
        return await iam.get(f"projects/-/serviceAccounts/{email}")
    finally:
        await iam.close()
