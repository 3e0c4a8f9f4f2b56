"""Guest metadata, and the startup script that is one of its keys."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from gcefleet.client.compute import Params
from gcefleet.declare import Codec, Json, Map, NotYetKnownError, Place, Plan, Str
from gcefleet.declare.codec import bury
from gcefleet.resources.base import Named
from gcefleet.resources.session import IMPORTED, Session
from gcefleet.values.diagnostics import Diagnostic, error

_SCRIPT = "startup-script"


class _KeyValueItems(Codec):
    def encode(self, value: dict[str, str], place: Place) -> list[Json]:
        return [{"key": key, "value": text} for key, text in sorted(value.items())]

    def decode(self, value: list[Json]) -> dict[str, str]:
        return {item["key"]: item.get("value", "") for item in value}


class _JsonValues(Codec):
    def encode(self, value: dict[str, str], place: Place) -> Json:
        return {key: json.loads(text) for key, text in value.items()}

    def decode(self, value: Json) -> dict[str, str]:
        return {key: json.dumps(item, sort_keys=True, separators=(",", ":")) for key, item in value.items()}

    def same(self, old: dict[str, str], new: dict[str, str], place: Place) -> bool:
        return self.encode(old, place) == self.encode(new, place)


def _json_objects(value: dict[str, str | None]) -> str | None:
    for key, text in value.items():
        with suppress(ValueError, RecursionError):
            if text is None or isinstance(json.loads(text), dict):
                continue
        return f"must hold JSON objects, and the value of {json.dumps(key)} is not one"
    return None


def one_startup_script(vm: "WithMetadata") -> Iterator[Diagnostic]:
    script = vm.metadata_startup_script
    if script and isinstance(other := vm.metadata.get(_SCRIPT), str) and other != script:
        detail = f'Set either metadata_startup_script or metadata["{_SCRIPT}"].'
        yield error("Two startup scripts", detail, ("metadata_startup_script",))


class WithMetadata(Named):
    metadata = Map("Metadata that the guest can read.", api="metadata.items", wire=_KeyValueItems())
    metadata_fingerprint = Str("Fingerprint of the metadata.", mode="output", api="metadata.fingerprint")
    metadata_startup_script = Str(f"Script to run at each boot. It is the metadata key {_SCRIPT}.", api=None)
    partner_metadata = Map(
        'Metadata by namespace, each a JSON object with "entries".', wire=_JsonValues(), check=_json_objects, beta=True
    )

    def all_metadata(self) -> dict[str, str]:
        return self.metadata | ({_SCRIPT: self.metadata_startup_script} if self.metadata_startup_script else {})

    def read_params(self, session: Session) -> Params:
        return {"view": "FULL"} if session.compute.version == "beta" else {}  # Else partner metadata is left out.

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
        if (prior := plan.prior) is None:
            return
        with suppress(NotYetKnownError):
            before, after = prior.all_metadata(), self.all_metadata()
            if before == after and plan.notes.get(IMPORTED):
                # An import cannot tell in which of the two arguments the script was written.
                for field in (WithMetadata.metadata, WithMetadata.metadata_startup_script):
                    self[field] = prior[field]
            if before == after:
                plan.in_place.add(WithMetadata.metadata)
            if before.get(_SCRIPT) == after.get(_SCRIPT):
                plan.in_place.add(WithMetadata.metadata_startup_script)
