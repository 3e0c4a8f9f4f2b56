"""Hidden values of resources that were there before the recording. No request carries them, but the state has them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gcefleet.commands.cassettes.format import Exchange
from gcefleet.commands.cassettes.matching import with_values
from gcefleet.commands.cassettes.requests import ApiRequest
from gcefleet.commands.cassettes.scrubbing import is_placeholder
from gcefleet.compute.links import name_of, relative

Json = dict[str, Any]
_LAYERS = ("properties", "items")  # The API has them, and Terraform's attributes do not.


class StateSecrets:
    def __init__(self, folder: Path | None, exchanges: Sequence[Exchange]) -> None:
        self._folder = folder
        self._exchanges = exchanges
        self._loaded: set[tuple[Path, int]] = set()
        self._attributes: dict[str, list[Json]] = defaultdict(list)  # By the link of what they describe.
        self._anywhere: Json = {}  # By placeholder. A config's values also show in its member, as a template's do.

    def restore(self, body: Any, call: ApiRequest) -> Any:
        self._load()
        if not self._attributes:
            return body
        for holder, own in self._holders(body, call):
            holder |= with_values(holder, own)
        return with_values(body, self._anywhere)

    def _load(self) -> None:
        before = len(self._loaded)
        for file in sorted(self._folder.glob("*") if self._folder else ()):
            with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):  # Encrypted, or damaged.
                if (version := (file, file.stat().st_mtime_ns)) not in self._loaded:
                    self._loaded.add(version)
                    self._take(json.loads(file.read_bytes()))
        if len(self._loaded) > before and self._attributes:
            for each in reversed(self._exchanges):
                for _, own in self._holders(each.response, ApiRequest.of(each)):
                    self._anywhere |= own

    def _take(self, state: Json) -> None:
        for resource in sorted(state["resources"], key=lambda each: each.get("mode") != "data"):  # The last one wins.
            for each in resource["instances"]:
                for link, attributes in _described(resource.get("type", ""), each.get("attributes") or {}):
                    self._attributes[link].append(attributes)

    def _holders(self, body: Any, call: ApiRequest) -> Iterator[tuple[Json, Json]]:
        """The resources in an answer, each with what its placeholders stand for."""
        if not isinstance(body, dict):
            return
        items = body.get("items")
        for holder in (body, *(items if isinstance(items, list) else ())):
            if not isinstance(holder, dict):
                continue
            if call.verb == "listPerInstanceConfigs":
                link = f"{call.subject}/members/{holder.get('name')}"
            elif "selfLink" in holder and call.verb != "instanceSettings":  # The call may name it by its number.
                link = relative(str(holder["selfLink"]))
            else:
                link = call.subject
            if own := dict(pair for each in self._attributes.get(link, ()) for pair in _pairs(holder, each)):
                yield holder, own


def _described(kind: str, attributes: Json) -> Iterator[tuple[str, Json]]:
    """The links of what a resource describes, each with its attributes in a shape near to the API's."""
    project = f"projects/{attributes.get('project')}"
    place = next(
        (f"{each}s/{name_of(str(attributes[each]))}" for each in ("zone", "region") if attributes.get(each)), ""
    )
    if group := attributes.get("instance_group_manager") or attributes.get("region_instance_group_manager"):
        for member in attributes.get("instances") or [attributes]:
            yield f"{project}/{place}/instanceGroupManagers/{name_of(str(group))}/members/{member.get('name')}", member
    elif kind == "google_compute_project_metadata":
        yield project, {"common_instance_metadata": attributes["metadata"]}
    elif kind == "google_compute_project_metadata_item":
        yield project, {"common_instance_metadata": {attributes["key"]: attributes["value"]}}
    elif kind == "google_compute_instance_settings":
        yield f"{project}/{place}", attributes
    elif isinstance(link := attributes.get("self_link"), str):
        yield relative(link), attributes | _of_a_vm(attributes)


def _of_a_vm(attributes: Json) -> Json:
    if not isinstance(metadata := attributes.get("metadata") or {}, dict):
        return {}
    disks = [*(attributes.get("boot_disk") or ()), *(attributes.get("attached_disk") or ())]
    return {
        "metadata": {
            "fingerprint": attributes.get("metadata_fingerprint"),
            "items": {"startup-script": attributes.get("metadata_startup_script")} | metadata,
        },
        "tags": {"fingerprint": attributes.get("tags_fingerprint")},
        "partner_metadata": {key: json.loads(each) for key, each in (attributes.get("partner_metadata") or {}).items()},
        "disks": [{"disk_encryption_key": {"sha256": each.get("disk_encryption_key_sha256")}} for each in disks],
    }


def _pairs(recorded: Any, held: Any) -> Iterator[tuple[str, Any]]:
    """Walks an answer and the attributes side by side, for what the latter have in each placeholder's place."""
    if is_placeholder(recorded):
        if held not in (None, "") and not isinstance(held, dict | list):
            yield recorded, held
    elif isinstance(recorded, list):
        for each, twin in zip(recorded, held if isinstance(held, list) else [held] * len(recorded), strict=False):
            yield from _pairs(each, twin)
    elif isinstance(recorded, dict):
        held = held[0] if isinstance(held, list) and held else held  # A block.
        if not isinstance(held, dict):
            return
        if recorded.keys() == {"key", "value"} and held.keys() != recorded.keys():
            yield from _pairs(recorded["value"], held.get(str(recorded["key"])))
            return
        for key, each in recorded.items():
            name = re.sub(r"(?=[A-Z])", "_", key).lower()
            twins = (held[spelling] for spelling in (key, name, name.removesuffix("s")) if spelling in held)
            yield from _pairs(each, next(twins, held if key in _LAYERS else None))
