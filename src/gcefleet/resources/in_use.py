"""Deleting something that Google holds on to while another resource uses it."""

from collections.abc import Awaitable, Callable

from gcefleet.client.errors import ApiError, DeadlineError
from gcefleet.resources.session import Session
from gcefleet.values.diagnostics import DiagnosticError

PATIENCE_SECONDS = 30  # Enough for a user that the same apply is changing or deleting.
_IN_USE = ("resourceInUseByAnotherResource", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE")


async def delete_when_unused(
    delete: Callable[[], Awaitable[None]], session: Session, *, noun: str, advice: str
) -> None:
    """Tries for a while, then gives Google's refusal, which names the user."""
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
        await session.compute.within(PATIENCE_SECONDS).poll(deleted, f"the {noun} to be deleted")
    except DeadlineError:
        if refusal is None:
            raise
        raise DiagnosticError(f"The {noun} is still in use", f"{refusal}\n\n{advice}") from None
