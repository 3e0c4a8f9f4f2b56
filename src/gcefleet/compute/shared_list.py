"""A list of links to which attachment resources add too, such as a disk's policies.

State shows all that Google has, as under the official provider. An item goes only if this list once named it.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from gcefleet.compute.links import name_of, relative
from gcefleet.compute.resource import Collected
from gcefleet.compute.session import Session, Verb
from gcefleet.compute.wording import some
from gcefleet.model import Codec, Plan, StrList, StrSet
from gcefleet.model.private import Record
from gcefleet.terraform.values import UNKNOWN, warning


class Listing(Record):
    own: tuple[str, ...] = ()  # Names that the configuration has listed, for as long as they are attached.
    strays: tuple[str, ...] = ()  # Those for which nothing in this state answers.

    @classmethod
    def of(cls, own: Iterable[str], strays: Iterable[str] = ()) -> Self:
        return cls(tuple(sorted(own)), tuple(sorted(strays)))


class SharedList(NamedTuple):
    field: StrList
    link: Codec
    attach: Verb  # Of the attachment resource, whose journal key has its name.

    async def refresh(
        self, stored: Collected, found: Collected, listing: Listing | None, session: Session
    ) -> Listing | None:
        if not (names := _names(found[self.field])):
            return None
        # What another provider left in state, or an import finds, is taken to be what the configuration lists.
        own = names & (set(listing.own) if listing else _names((found if session.importing else stored)[self.field]))
        held = await session.journal.in_state() if session.refreshing and own and (not listing or names - own) else None
        if held is None:
            return Listing.of(own)
        unattached = {name for name in names if f"{found.path()}/{self.attach.name}/{name}" not in held}
        return Listing.of(own if listing else own & unattached, unattached - own)

    def plan(self, planned: Collected, plan: Plan[Any], listing: Listing | None) -> Listing | None:
        """Sets the planned value, and gives what the apply is to remember."""
        field, configured = self.field, plan.config[self.field]
        if configured is None:
            return listing and Listing()
        if configured is UNKNOWN:
            return listing
        known = [link for link in configured if link is not UNKNOWN]
        actual = (plan.prior and plan.prior[field]) or []
        own, strays = (set(listing.own), set(listing.strays)) if listing else (_names(actual), set())
        if plan.prior:
            place = plan.prior.place(plan.defaults)
            wanted, present = {self.link.encode(link, place): link for link in known}, set(map(relative, actual))
            links = [link for link in actual if relative(link) in wanted or name_of(link) not in own]
            links += [link for path, link in wanted.items() if path not in present]
            if unknown := [UNKNOWN] * (len(configured) - len(known)):
                planned[field] = links + unknown if isinstance(field, StrSet) else UNKNOWN
            else:
                planned[field] = links if links or actual else plan.prior[field]
                if left := sorted(strays - _names(known)):
                    detail = (
                        f"{plan.prior.name} also has {some(left)}, which no apply of this state added. To take one "
                        f"away, use gcloud. To accept them, list them, or put {field.name} in ignore_changes."
                    )
                    plan.diagnostics.append(warning(f"What {field.name} never listed stays", detail, (field.name,)))
        # Under ignore_changes the configuration repeats the state, with whatever attachment resources have added.
        is_repeated = set(configured) == set(actual)
        # One that is to go stays ours until a read finds it gone, so that an update which fails is tried again.
        own |= _names(known) & strays if is_repeated else _names(known)
        return Listing.of(own) if listing or own else None


def _names(links: Iterable[str] | None) -> set[str]:
    return set(map(name_of, links or ()))
