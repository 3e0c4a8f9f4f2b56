"""Refusals, in the two shapes that Google gives them: as an HTTP response and inside a finished operation."""

import re
from http import HTTPStatus

from gcefleet.emulator.documents import Json

_OPERATION_CODES = {
    "invalid": "INVALID_FIELD_VALUE",
    "notFound": "RESOURCE_NOT_FOUND",
    "alreadyExists": "RESOURCE_ALREADY_EXISTS",
}


class ApiError(Exception):
    def __init__(self, status: int, reason: str, message: str, details: list[Json] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.message = message
        self.details = details

    @property
    def is_shortage(self) -> bool:
        """Whether capacity or quota is lacking, which time may mend."""
        return self.reason in ("zoneResourcePoolExhausted", "quotaExceeded")

    def as_response(self) -> Json:
        entry = {"message": self.message, "domain": "global", "reason": self.reason}
        if self.status == HTTPStatus.PRECONDITION_FAILED:
            entry |= {"locationType": "header", "location": "If-Match"}
        return {"error": {"code": self.status, "message": self.message, "errors": [entry]}}

    def as_entry(self) -> Json:
        """As operations and managed instances report it."""
        code = _OPERATION_CODES.get(self.reason) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", self.reason).upper()
        return {"code": code, "message": self.message} | ({"errorDetails": self.details} if self.details else {})


def bad_request(message: str) -> ApiError:
    return ApiError(400, "badRequest", message)


def invalid(field: str, value: object, why: str) -> ApiError:
    shown = str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)[:300]
    return ApiError(400, "invalid", f"Invalid value for field '{field}': '{shown}'. {why}")


def required(field: str) -> ApiError:
    return ApiError(400, "required", f"Required field '{field}' not specified")


def not_found(link: str) -> ApiError:
    return ApiError(404, "notFound", f"The resource '{link}' was not found")


def already_exists(link: str) -> ApiError:
    return ApiError(409, "alreadyExists", f"The resource '{link}' already exists")


def not_ready(link: str) -> ApiError:
    return ApiError(400, "resourceNotReady", f"The resource '{link}' is not ready")


def in_use(link: str, user: str) -> ApiError:
    noun = re.sub(r"[A-Z]", lambda capital: "_" + capital[0].lower(), link.split("/")[-2])
    noun = re.sub(r"ies$", "y", re.sub(r"(?<=ss)es$|(?<!ie)s$", "", noun))
    message = f"The {noun} resource '{link}' is already being used by '{user}'"
    return ApiError(400, "resourceInUseByAnotherResource", message)


def stockout(zone: str) -> ApiError:
    message = f"The zone '{zone}' does not have enough resources available to fulfill the request."
    return ApiError(503, "zoneResourcePoolExhausted", message)


def ip_space_exhausted(owner: object) -> ApiError:
    return ApiError(400, "ipSpaceExhausted", f"IP space of '{owner}' is exhausted.")


def check_fingerprint(sent: str | None, current: str | None) -> None:
    """Optimistic locking, for the calls where the fingerprint may be left out."""
    if sent and sent != current:
        raise ApiError(412, "conditionNotMet", "Invalid fingerprint.")
