"""What can go wrong, each worded for the user.

ClientError
├── CredentialsError
├── TransportError
├── ApiError
│   └── OperationError
├── LostOperationError
└── DeadlineError
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

_FIELD = re.compile(r"""['"](resource(?:\.[\w-]+|\[[^\]]*\])+)['"]""")


class ClientError(Exception):
    retry_after = ""  # The answer's Retry-After header.
    is_unsent = False  # No attempt at the call can have been carried out.


class CredentialsError(ClientError):
    pass


class TransportError(ClientError):
    """No answer came from the API.

    unreachable: the request was never sent. interrupted: it was sent, and may have been carried out.
    foreign: something answered that is not Compute Engine.
    """

    def __init__(self, message: str, kind: Literal["unreachable", "interrupted", "foreign"] = "interrupted") -> None:
        super().__init__(message)
        self.kind = kind


class ApiError(ClientError):
    def __init__(self, status: int, reason: str, message: str, causes: Sequence[str] = ()) -> None:
        super().__init__(f"{message} ({f'HTTP {status} {reason}'.strip()})")
        self.status = status
        self.reason = reason
        self.message = message
        self.causes = causes  # The reasons in the error's details, such as RATE_LIMIT_EXCEEDED.
        named = _FIELD.search(message)
        self.field = named[1] if named else None

    @classmethod
    def from_response(cls, status: int, error: Mapping[str, Any]) -> Self:
        reasons, causes = _each(error.get("errors"), "reason"), _each(error.get("details"), "reason")
        reason = next(iter(reasons or causes), str(error.get("status", "")))
        message = str(error.get("message") or " ".join(_each(error.get("errors"), "message")) or "The request failed.")
        return cls(status, reason, message, causes)


class OperationError(ApiError):
    """The API accepted a write, and then failed to carry it out."""

    entries: Sequence[tuple[str, str]] = ()  # The code and message of each error.
    operation: Mapping[str, Any]

    @classmethod
    def from_operation(cls, operation: Mapping[str, Any]) -> Self:
        entries = operation["error"].get("errors")
        codes = _each(entries, "code")
        message = "\n".join(dict.fromkeys(_each(entries, "message"))) or "The operation failed."
        failure = cls(int(operation.get("httpErrorStatusCode", 400)), next(iter(codes), ""), message, codes)
        failure.operation = operation
        if isinstance(entries, list):
            failure.entries = [("".join(_each([one], "code")), "".join(_each([one], "message"))) for one in entries]
        return failure


class LostOperationError(ClientError):
    """The API accepted a write, and will not say how it went. No ApiError, since the write was not refused."""

    def __init__(self, operation: str, refusal: ApiError) -> None:
        super().__init__(f"Lost track of {operation}, which may still succeed: {refusal}")


class DeadlineError(ClientError):
    def __init__(self, waiting_for: str, last_failure: ClientError | None = None) -> None:
        message = f"Timed out waiting for {waiting_for.rstrip('.')}."
        super().__init__(f"{message} The last failure: {last_failure}" if last_failure else message)
        self.last_failure = last_failure


def _each(entries: object, key: str) -> list[str]:
    if not isinstance(entries, list):
        return []
    return [str(entry[key]) for entry in entries if isinstance(entry, dict) and entry.get(key)]
