"""The calls on a group's members and their per-instance configs."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TypeVar

from gcefleet.client.errors import ApiError, OperationError
from gcefleet.declare import Json
from gcefleet.resources.links import name_of, relative
from gcefleet.resources.session import Session, Verb
from gcefleet.values.diagnostics import DiagnosticError

T = TypeVar("T")

GROUPS = "instanceGroupManagers"
LIST_INSTANCES = Verb(GROUPS, "listManagedInstances", takes_request_id=False)
LIST_CONFIGS = Verb(GROUPS, "listPerInstanceConfigs", takes_request_id=False)
CREATE_INSTANCES = Verb(GROUPS, "createInstances")
DELETE_INSTANCES = Verb(GROUPS, "deleteInstances")
UPDATE_CONFIGS = Verb(GROUPS, "updatePerInstanceConfigs")
DELETE_CONFIGS = Verb(GROUPS, "deletePerInstanceConfigs", takes_request_id=False)
APPLY_UPDATES = Verb(GROUPS, "applyUpdatesToInstances", takes_request_id=False)

MOST_PER_CALL = 1000
REMOVED_CONFIG = ("UNAPPLIED_DELETION", "DELETING")  # Statuses of a config that is on its way out.


def group_path(scope_path: str, link: str) -> str:
    """The group that a resource names, which must be where that resource says that it is."""
    path = f"{scope_path}/{GROUPS}/{name_of(link)}"
    if "/" in link and not f"/{path}".endswith(f"/{relative(link)}"):
        detail = f"The link is to {relative(link)}, but project and location say {path}. Set them to match."
        raise DiagnosticError("The group is somewhere else", detail)
    return path


def is_leaving(member: Json) -> bool:
    return member.get("currentAction") in ("DELETING", "ABANDONING")


def last_errors(member: Json) -> list[Json]:
    errors: list[Json] = member.get("lastAttempt", {}).get("errors", {}).get("errors", [])
    return errors


def is_bulk(group: Json) -> bool:
    return bool(group.get("targetSizePolicy", {}).get("mode") == "BULK")


def is_too_disruptive(failure: ApiError) -> bool:
    return "disruptive" in failure.message.lower()


def _made_nothing(failure: ApiError) -> bool:
    """Whether a failed createInstances rules out that members of those names are ours."""
    if isinstance(failure, OperationError):
        return failure.status == 409 or "already" in f"{failure.reason} {failure.message}".lower()
    return failure.status < 500


class Members:
    def __init__(self, session: Session, path: str) -> None:
        self.session = session
        self.path = path

    async def group(self) -> Json:
        return await self.session.compute.get(self.path)

    async def instances(self, names: Collection[str] | None = None) -> dict[str, Json]:
        """The members by name: all, or those of the names that exist."""
        return await self._listed(LIST_INSTANCES, "managedInstances", names)

    async def configs(self, names: Collection[str] | None = None) -> dict[str, Json]:
        return await self._listed(LIST_CONFIGS, "items", names)

    async def named(self) -> set[str]:
        """The members that have a config."""
        return {name for name, config in (await self.configs()).items() if config.get("status") not in REMOVED_CONFIG}

    async def create(self, configs: Sequence[Json], claim: Callable[[bool], None]) -> None:
        """Claims the names first, since the answer may never come, and gives them up if they cannot be ours."""
        claim(True)
        operation = None
        try:
            operation = await self.session.start(CREATE_INSTANCES, self.path, {"instances": configs})
            await self.session.compute.finish(operation)
        except ApiError as failure:
            # A failure to poll the operation says nothing about the members.
            if (operation is None or isinstance(failure, OperationError)) and _made_nothing(failure):
                claim(False)
            raise

    async def delete(self, names: Collection[str]) -> None:
        """Delete the VMs of those that are still members, and wait until they are gone."""
        present = await self.instances(names)
        for urls in batches([_url(member) for member in present.values() if not is_leaving(member)]):
            # One that left since the listing must not fail the others.
            body = {"instances": urls, "skipInstancesOnValidationError": True}
            await self.session.call(DELETE_INSTANCES, self.path, body)

        async def gone() -> bool | None:
            nonlocal present
            present = await self.instances(present.keys())
            return None if present else True

        await self.session.compute.poll(gone, lambda: f"{some(present)} to leave {self.path}")

    async def put_configs(self, configs: Sequence[Json]) -> None:
        for batch in batches(configs):
            await self.session.call(UPDATE_CONFIGS, self.path, {"perInstanceConfigs": batch})

    async def delete_configs(self, names: Sequence[str]) -> None:
        for batch in batches(names):
            await self.session.call(DELETE_CONFIGS, self.path, {"names": batch})

    async def apply_updates(self, names: Collection[str], *, minimal: str, allowed: str) -> None:
        """The only caller of applyUpdatesToInstances. Left to its default, that call may replace a VM."""
        for urls in batches([_url(member) for member in (await self.instances(names)).values()]):
            body = {"instances": urls, "minimalAction": minimal, "mostDisruptiveAllowedAction": allowed}
            await self.session.call(APPLY_UPDATES, self.path, body)
        pending = list(names)

        async def applied() -> bool | None:
            configs = await self.configs(pending)
            pending[:] = [name for name, config in configs.items() if config.get("status") in ("APPLYING", "DELETING")]
            return None if pending else True

        await self.session.compute.poll(applied, lambda: f"the update of {some(pending)} in {self.path}")

    async def _listed(self, verb: Verb, key: str, names: Collection[str] | None) -> dict[str, Json]:
        if names is not None and not names:
            return {}
        path, items = f"{self.path}/{verb.name}", []
        if names and len(names) == 1:
            params = {"filter": f"name={json.dumps(next(iter(names)))}"}
            items = await self.session.compute.list(path, key=key, method=verb.method, params=params)
        # Only the whole listing proves that a name is absent.
        items = items or await self.session.compute.list(path, key=key, method=verb.method)
        found = {item.get("name") or name_of(item["instance"]): item for item in items}
        return found if names is None else {name: found[name] for name in names if name in found}


def _url(member: Json) -> str:
    if "instance" not in member:
        # A regional group that is still waiting for capacity has not picked the zone.
        return str(member["name"])
    return relative(member["instance"])


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + MOST_PER_CALL] for start in range(0, len(items), MOST_PER_CALL))


def some(names: Collection[str], most: int = 5) -> str:
    shown = ", ".join(sorted(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
