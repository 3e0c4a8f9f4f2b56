"""The three label maps, which together are the API's one."""

from collections.abc import Mapping
from typing import Any

from gcefleet.compute.session import Session, Verb
from gcefleet.compute.updates import merged_map, until_current
from gcefleet.model import Block, Defaults, Map, Plan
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


class Labels(Block):
    """A resource that has labels borrows these three fields. This is then a view of them."""

    terraform_labels = Map("`labels` together with the provider's default labels.", mode="output", api=None)
    effective_labels = Map("All labels, whoever set them.", mode="output", api="labels")
    labels = Map("Labels that this resource manages. Others are left alone.", local=True, through=effective_labels)

    @staticmethod
    def of(resource: Block) -> "Labels | None":
        return Labels(resource.raw) if Labels.effective_labels.name in resource.raw else None

    @property
    def sent(self) -> dict[str, str]:
        return self.effective_labels | self.terraform_labels  # The first is unknown where Google adds some.

    def keep_managed(self, prior: "Labels | None") -> None:
        """After a read."""
        actual = self.effective_labels
        for field in (Labels.labels, Labels.terraform_labels):
            if prior is None:
                self[field] = dict(actual)
            elif prior[field] is not None:
                self[field] = {key: actual[key] for key in prior[field] if key in actual}

    def guess_managed(self, defaults: Defaults) -> None:
        """After an import."""
        if not isinstance(defaults.labels, Unknown):
            own = {**defaults.labels, **(ATTRIBUTION if defaults.attribution else {})}.items()
            actual = self.effective_labels.items()
            theirs = {key: value for key, value in actual if (key, value) not in own and not key.startswith("goog-")}
            self.labels, self.terraform_labels = theirs, dict(own & actual) | theirs

    def plan(self, plan: Plan[Any]) -> None:
        defaults, prior = plan.defaults, plan.prior and Labels.of(plan.prior)
        if self[Labels.labels] is UNKNOWN or isinstance(defaults.labels, Unknown):
            self[Labels.terraform_labels] = self[Labels.effective_labels] = UNKNOWN
            return
        actual, managed = (prior.effective_labels, prior.terraform_labels) if prior else ({}, {})
        attributed = defaults.attribution and (
            prior is None or defaults.attribution == "PROACTIVE" or ATTRIBUTION.keys() <= actual.keys()
        )
        self.terraform_labels = {**defaults.labels, **(ATTRIBUTION if attributed else {}), **self.labels}
        if plan.private.imported and (unclaimed := managed.keys() - self.terraform_labels.keys()):
            # The import could only guess which labels the configuration manages, and a guess removes nothing.
            detail = f"{', '.join(sorted(unclaimed))} came with the import, and stay on the resource unmanaged."
            plan.diagnostics.append(warning("Labels are left alone", detail, (Labels.labels.name,)))
            managed = {}
        others = {key: value for key, value in actual.items() if key not in managed}
        self.effective_labels = others | self.terraform_labels
