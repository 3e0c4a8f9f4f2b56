"""Deleting a group, which Google refuses for a while after its last user has gone, and which may take long."""

from gcefleet.client.errors import ApiError, DeadlineError, OperationError
from gcefleet.declare import Json
from gcefleet.declare.codec import dig
from gcefleet.resources.groups import sparing
from gcefleet.resources.groups.members import Members
from gcefleet.resources.groups.roster import is_in_force, member_keys, some
from gcefleet.values.diagnostics import DiagnosticError

PATIENCE_SECONDS = 40


async def delete_group(members: Members, group: Json) -> None:
    """Each further timeout is granted as long as the group lost members during the last."""
    if _member_count(group) and dig(group, ("status", "stateful", "hasStatefulConfig")):
        await _heed_guards(members)
    path, compute, seconds = members.path, members.session.compute, members.session.compute.seconds_left
    refusal: ApiError | None = None

    async def accepted() -> Json | None:
        nonlocal refusal
        try:
            return await compute.start("DELETE", path)
        except ApiError as failure:
            if failure.status == 404 and await compute.find(path) is None:
                return {"status": "DONE"}
            if failure.status not in (400, 409, 412):
                raise
            refusal = failure
            return None

    try:
        operation = await compute.within(PATIENCE_SECONDS).poll(accepted, f"{path} to be deleted")
    except DeadlineError as timeout:
        raise refusal or timeout from None
    left = _member_count(group)
    while True:
        try:
            await compute.finish(operation)
            return
        except OperationError as failure:
            if failure.status != 404 or await compute.find(path) is not None:
                raise
            return
        except DeadlineError:
            compute = compute.renewed(seconds)
            if (shrunk := await compute.find(path)) is None:
                return
            if (now := _member_count(shrunk)) >= left:
                raise
            left = now


async def _heed_guards(members: Members) -> None:
    """Those of other resources, which -target may have left out of the plan."""
    present, held = await members.instances(), await members.session.journal.in_state()
    if held is None and (named := [name for name, each in (await members.configs()).items() if is_in_force(each)]):
        detail = (
            f"Deleting the group deletes {some(named)}. The state cannot be read, so nothing shows whether a "
            "deletion_policy forbids that. Remove their per-instance configs first."
        )
        raise DiagnosticError("Destroy is not allowed", detail)
    for name, key in zip(present, member_keys(members.path, present), strict=True):
        if held and key in held and held[key].resource.deletion_policy == "PREVENT":
            detail = f'Deleting the group deletes {name}, and {held[key].address} has deletion_policy = "PREVENT".'
            raise DiagnosticError("Destroy is not allowed", detail)
    await sparing.spare(members, present, ())


def _member_count(group: Json) -> int:
    """Its target size falls to zero at once, while its members go one by one."""
    return sum(group.get("currentActions", {}).values())
