"""Guest metadata, and the startup script that is one of its keys."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from gcefleet.declare import Codec, Json, Map, NotYetKnownError, Place, Plan, Str
from gcefleet.declare.codec import bury
from gcefleet.resources.base import Managed
from gcefleet.values.diagnostics import Diagnostic, error

_SCRIPT = "startup-script"


class _KeyValueItems(Codec):
    def encode(self, value: dict[str, str], place: Place) -> list[Json]:
        return [{"key": key, "value": text} for key, text in sorted(value.items())]

    def decode(self, value: list[Json]) -> dict[str, str]:
        return {item["key"]: item.get("value", "") for item in value}


def one_startup_script(vm: "WithMetadata") -> Iterator[Diagnostic]:
    script = vm.metadata_startup_script
    if script and isinstance(other := vm.metadata.get(_SCRIPT), str) and other != script:
        detail = f'Set either metadata_startup_script or metadata["{_SCRIPT}"].'
        yield error("Two startup scripts", detail, ("metadata_startup_script",))


class WithMetadata(Managed):
    metadata = Map("Metadata that the guest can read.", api="metadata.items", wire=_KeyValueItems())
    metadata_fingerprint = Str("Fingerprint of the metadata.", mode="output", api="metadata.fingerprint")
    metadata_startup_script = Str(f"Script to run at each boot. It is the metadata key {_SCRIPT}.", api=None)

    def all_metadata(self) -> dict[str, str]:
        return self.metadata | ({_SCRIPT: self.metadata_startup_script} if self.metadata_startup_script else {})

    def to_api(self, place: Place) -> Json:
        body, field = super().to_api(place), type(self).metadata
        if items := field.encode(self.all_metadata(), place):
            bury(body, field.api, items)
        return body

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        if prior and prior.metadata_startup_script:
            self.metadata_startup_script = self.metadata.get(_SCRIPT, "")
            if _SCRIPT not in prior.metadata:
                rest = {key: value for key, value in self.metadata.items() if key != _SCRIPT}
                self[WithMetadata.metadata] = rest or (None if prior[WithMetadata.metadata] is None else {})

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        with suppress(NotYetKnownError):
            if plan.prior and plan.prior.all_metadata() == self.all_metadata():
                # The script only moved between the two arguments, as it does after an import.
                plan.in_place |= {WithMetadata.metadata, WithMetadata.metadata_startup_script}
