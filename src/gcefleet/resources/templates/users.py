"""The groups that use a template, which Google will not delete from under them."""

from collections.abc import Awaitable, Callable, Sequence

from gcefleet.client.errors import ApiError, ClientError, DeadlineError
from gcefleet.resources.groups.members import GROUPS, some
from gcefleet.resources.links import relative
from gcefleet.resources.session import Session
from gcefleet.values.diagnostics import Diagnostic, DiagnosticError, warning

USERS = "used_by"  # The note that a read leaves for the plan.
LISTING_SECONDS = 20
PATIENCE_SECONDS = 30  # Enough for a group that the same apply is pointing elsewhere.
ROTATION = "name_prefix in place of name, and lifecycle { create_before_destroy = true }"
_IN_USE = ("resourceInUseByAnotherResource", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE")


async def note_users(path: str, session: Session) -> None:
    try:
        groups = await session.compute.within(LISTING_SECONDS).list_everywhere(path.split("/")[1], GROUPS)
    except ClientError:
        return  # Only a warning depends on it, and whoever may manage templates need not be allowed to list groups.
    session.notes[USERS] = sorted(
        relative(group["selfLink"])
        for group in groups
        if any(relative(version.get("instanceTemplate", "")) == path for version in group.get("versions", [group]))
    )


def replacement_warning(name: str, users: Sequence[str], *, keeps_name: bool) -> Diagnostic:
    """Terraform does not tell a provider which comes first, the create or the delete, so this covers both."""
    used = f"{name} is used by {some(users)}, and Google does not delete a template in use."
    if keeps_name:
        detail = (
            f"{used} Nor can create_before_destroy help, because the name cannot be reused while the old template "
            f"exists. Unless this apply first destroys those groups, it will fail. Use {ROTATION}."
        )
        return warning("A template in use cannot be replaced under the same name", detail, ("name",))
    detail = (
        f"{used} With lifecycle {{ create_before_destroy = true }} all is well: the groups move to the new "
        "template first. Without it, the delete will fail."
    )
    return warning("A template in use is being replaced", detail)


async def delete_when_unused(delete: Callable[[], Awaitable[None]], session: Session) -> None:
    refusal: ApiError | None = None

    async def deleted() -> bool | None:
        nonlocal refusal
        try:
            await delete()
        except ApiError as failure:
            if failure.reason not in _IN_USE:
                raise
            refusal = failure
            return None
        return True

    try:
        await session.compute.within(PATIENCE_SECONDS).poll(deleted, "the template to be deleted")
    except DeadlineError:
        if refusal is None:
            raise
        detail = (
            f"{refusal}\n\nPoint that user at another template, and apply again. "
            f"To replace a template in one apply, use {ROTATION}."
        )
        raise DiagnosticError("The template is still in use", detail) from None
