"""The three label maps, which together are the API's one."""

from collections.abc import Mapping
from typing import Self

from gcefleet.compute.resource import Managed
from gcefleet.compute.session import IMPORTED, Session, Verb
from gcefleet.compute.updates import merged_map, until_current
from gcefleet.model import Json, Map, Place, Plan
from gcefleet.model.codec import bury
from gcefleet.terraform.values import UNKNOWN, Unknown, warning

ATTRIBUTION = {"goog-terraform-provisioned": "true"}


async def set_labels(
    verb: Verb, path: str, before: Mapping[str, str], after: Mapping[str, str], session: Session
) -> None:
    async def write() -> None:
        actual = await session.compute.get(path)
        labels = merged_map(before, after, actual.get("labels", {}), "label")
        await session.call(verb, path, {"labels": labels, "labelFingerprint": actual.get("labelFingerprint")})

    await until_current(write, session)


class Labelled(Managed):
    labels = Map("Labels that this resource manages. Others are left alone.", local=True)
    terraform_labels = Map("`labels` together with the provider's default labels.", mode="output", api=None)
    effective_labels = Map("All labels, whoever set them.", mode="output", api="labels")

    def to_api(self, place: Place) -> Json:
        body = super().to_api(place)
        if labels := self.effective_labels | self.terraform_labels:  # The first is unknown where Google adds some.
            bury(body, type(self).effective_labels.api, labels)
        return body

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        actual = self.effective_labels
        for field in (Labelled.labels, Labelled.terraform_labels):
            if prior is None:
                self[field] = dict(actual)
            elif prior[field] is not None:
                self[field] = {key: actual[key] for key in prior[field] if key in actual}

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        defaults, prior = plan.defaults, plan.prior
        if self[Labelled.labels] is UNKNOWN or isinstance(defaults.labels, Unknown):
            self[Labelled.terraform_labels] = self[Labelled.effective_labels] = UNKNOWN
            return
        actual, managed = (prior.effective_labels, prior.terraform_labels) if prior else ({}, {})
        attributed = defaults.attribution and (
            prior is None or defaults.attribution == "PROACTIVE" or ATTRIBUTION.keys() <= actual.keys()
        )
        self.terraform_labels = {**defaults.labels, **(ATTRIBUTION if attributed else {}), **self.labels}
        if plan.notes.get(IMPORTED) and (unclaimed := managed.keys() - self.terraform_labels.keys()):
            # The import could only guess which labels the configuration manages, and a guess removes nothing.
            detail = f"{', '.join(sorted(unclaimed))} came with the import, and stay on the resource unmanaged."
            plan.diagnostics.append(warning("Labels are left alone", detail, (Labelled.labels.name,)))
            managed = {}
        others = {key: value for key, value in actual.items() if key not in managed}
        self.effective_labels = others | self.terraform_labels

    async def read(self, session: Session) -> Self | None:
        found = await super().read(session)
        if found and session.importing and not isinstance(defaults := session.defaults.labels, Unknown):
            own = {**defaults, **(ATTRIBUTION if session.defaults.attribution else {})}.items()
            actual = found.effective_labels.items()
            theirs = {key: value for key, value in actual if (key, value) not in own and not key.startswith("goog-")}
            found.labels, found.terraform_labels = theirs, dict(own & actual) | theirs
        return found
