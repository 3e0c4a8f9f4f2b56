"""The one place where an exception becomes a diagnostic."""

import asyncio
import logging
import textwrap
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from google.protobuf.message import Message

from gcefleet.terraform.plugin import messages
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.values import Diagnostic, DiagnosticError, error

Request = TypeVar("Request", bound=Message)
Response = TypeVar("Response", bound=Message)

log = logging.getLogger(__name__)


def guarded(
    answer: Callable[[Request], Awaitable[Response]], failed: Callable[[Request, list[pb.Diagnostic]], Response]
) -> Callable[[Request], Awaitable[Response]]:
    """Wraps a call so that `failed` answers in its place when it raises."""

    async def call(request: Request) -> Response:
        try:
            return await answer(request)
        except Exception as failure:
            diagnostic = _explain(failure)
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise  # Terraform has hung up, so nobody is left to answer.
            diagnostic = error("Interrupted", "The work was stopped before it finished.")
        return failed(request, messages.diagnostics([diagnostic]))

    return call


def report(response: Callable[..., Response]) -> Callable[[Any, list[pb.Diagnostic]], Response]:
    """For the calls that have no state to lose."""
    return lambda _request, diagnostics: response(diagnostics=diagnostics)


def keep_current_state(request: pb.ReadRequest, diagnostics: list[pb.Diagnostic]) -> pb.ReadResponse:
    identity = request.identity if request.HasField("identity") else None
    return pb.ReadResponse(state=request.state, private=request.private, identity=identity, diagnostics=diagnostics)


def keep_prior_state(request: pb.ApplyRequest, diagnostics: list[pb.Diagnostic]) -> pb.ApplyResponse:
    return pb.ApplyResponse(
        state=request.prior,
        private=request.private,
        identity=request.identity if request.HasField("identity") else None,
        diagnostics=diagnostics,
        legacy_type_system=True,
    )


def refuse_stop(_request: pb.Empty, diagnostics: list[pb.Diagnostic]) -> pb.StopResponse:
    return pb.StopResponse(error=diagnostics[0].detail or diagnostics[0].summary)


def _explain(failure: Exception) -> Diagnostic:
    if isinstance(failure, DiagnosticError):
        return failure.diagnostic
    log.error("Unexpected failure", exc_info=failure)
    cause = textwrap.shorten(f"{type(failure).__name__}: {failure}", width=300, placeholder=" ...")
    advice = "This is a bug in the provider. Run again with TF_LOG=DEBUG to see where it happened."
    return error("Unexpected error in the provider", f"{cause}\n\n{advice}")
