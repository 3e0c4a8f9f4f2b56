"""Reserved regional IP addresses."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Self

from gcefleet.compute.labels import ATTRIBUTION, Labels, set_labels
from gcefleet.compute.links import Link, name_of, segment
from gcefleet.compute.resource import Collected, Insertion, Managed, Regional, usual_ids, when_unused
from gcefleet.compute.session import Session, Verb
from gcefleet.compute.updates import Run
from gcefleet.model import Enum, Int, Json, Plan, Str, StrList
from gcefleet.model.codec import Alike, unset_means
from gcefleet.model.private import Private
from gcefleet.terraform.values import UNKNOWN, Diagnostic, Path, error, show

SET_LABELS = Verb("regions/*/addresses", "setLabels")  # That of global addresses takes no request id.
_WHICH_ADDRESS = ("name", "address", "region", "project")  # An edit of these plainly asks for another.

# Google may name the prefix's project by its number.
_PREFIX = Alike(lambda old, new: (segment(old, "regions"), name_of(old)) == (segment(new, "regions"), name_of(new)))


class AddressPrivate(Private):
    unlabelled: bool = False  # The labels of its create have yet to be set.


async def _set_labels(address: "Address", prior: "Address | None", session: Session) -> None:
    before = prior.effective_labels if prior else {}
    await set_labels(SET_LABELS, address.path(), before, address.effective_labels, session)
    AddressPrivate.of(session.private).unlabelled = False


class Address(Regional, Collected):
    """A reserved IP address, internal or external."""

    terraform = "google_compute_address"
    collection = "addresses"
    asset_type = "Address"
    irreplaceable = True
    private_type = AddressPrivate
    id_forms = usual_ids("addresses", "region")
    identity = (Collected.name, Regional.region, Regional.project)

    address = Str("The address. Unset, Google picks one.", mode="server")
    address_type = Enum("Where it is reachable from.", ("INTERNAL", "EXTERNAL"), default="EXTERNAL")
    description = Str("Free text.", pinned=True)
    ip_collection = Str("Public delegated prefix to take it from.", wire=_PREFIX)
    ip_version = Enum("IP version.", ("IPV4", "IPV6"), wire=unset_means("IPV4"))
    ipv6_endpoint_type = Enum("What an external IPv6 address is for.", ("VM", "NETLB"))
    network = Str("Network of an internal range that is in no subnetwork.", wire=Link("networks"))
    network_tier = Enum(
        "Network tier of an external address.", ("PREMIUM", "STANDARD"), mode="server", wire=unset_means("PREMIUM")
    )
    prefix_length = Int("Length of the prefix, if it is a range.", mode="server")
    purpose = Str(
        "What an internal address is for, such as GCE_ENDPOINT.", mode="server", wire=unset_means("GCE_ENDPOINT")
    )
    subnetwork = Str("Subnetwork of an internal address.", mode="server", wire=Link("subnetworks", "regions"))

    labels = Labels.labels
    terraform_labels = Labels.terraform_labels
    effective_labels = Labels.effective_labels
    address_id = Str("Google's number for it.", mode="output", api="id")
    creation_timestamp = Str("When it was created.", mode="output")
    label_fingerprint = Str("Version of the labels.", mode="output")
    users = StrList("URLs of what uses it.", mode="output")

    updates = (Run(_set_labels, Labels.effective_labels),)

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb({"addressType": "EXTERNAL"} | body, prior)

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        is_owed = AddressPrivate.of(plan.private).unlabelled
        if is_owed and plan.defaults.attribution and self[Labels.effective_labels] is not UNKNOWN:
            self.terraform_labels = ATTRIBUTION | self.terraform_labels
            self.effective_labels = ATTRIBUTION | self.effective_labels

    def review_replacement(self, plan: Plan[Self], causes: Sequence[Path]) -> Iterable[Diagnostic]:
        prior, config = plan.prior, plan.config
        if prior is None or prior.deletion_policy == "ABANDON" or config[Managed.deletion_policy] == "DELETE":
            return ()
        asks_for_another = any(path[0] in _WHICH_ADDRESS for path in causes)
        comes_back = prior.address_type == "INTERNAL" and config[Address.address] == prior.address
        if not (asks_for_another or comes_back):
            detail = (
                f"{', '.join(map(show, causes))} cannot change in place, and replacing {prior.name} gives up "
                f"{prior.address}. Add a second address and remove this one afterwards, or allow the replacement "
                'by writing deletion_policy = "DELETE" in this resource.'
            )
            plan.unless_named.append(error("This would release an address", detail, causes[0]))
        return ()

    async def insertion(self, session: Session) -> Insertion:
        if self.effective_labels:
            AddressPrivate.of(session.private).unlabelled = True
        return await super().insertion(session)

    async def finish_create(self, session: Session, *, adopted: bool) -> None:
        if self.effective_labels:  # An insert ignores them.
            AddressPrivate.of(session.private).unlabelled = True
            await _set_labels(self, None, session)

    async def delete(self, session: Session) -> None:
        if actual := await self.fetch(session):
            self.refuse_namesake(actual)
        advice = "Delete that user, or give it another address, and apply again."
        await when_unused(partial(super().delete, session), session, noun="address", advice=advice)
