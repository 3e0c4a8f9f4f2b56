"""Failures as diagnostics."""

import asyncio
import logging

from gcefleet.client.errors import ApiError, ClientError
from gcefleet.declare import Resource
from gcefleet.declare.walk import attribute_at, given_values
from gcefleet.resources import shortage
from gcefleet.values.diagnostics import Diagnostic, DiagnosticError, error

log = logging.getLogger(__name__)


def explain(failure: BaseException, action: str, resource: Resource) -> Diagnostic:
    found = _diagnose(failure, action, resource)
    detail = found.detail
    # Google quotes the value that it refuses, and Terraform does not hide a key inside a message.
    for field, value in given_values(resource):
        if field.sensitive and isinstance(value, str):
            detail = detail.replace(value, "(sensitive value)")
    return found._replace(detail=detail)


def _diagnose(failure: BaseException, action: str, resource: Resource) -> Diagnostic:
    summary = f"Could not {action} {resource.terraform}"
    if isinstance(failure, DiagnosticError):
        return failure.diagnostic
    if isinstance(failure, asyncio.CancelledError):
        return error(summary, "Terraform was interrupted. Google may still finish what it had accepted.")
    if isinstance(failure, ApiError):
        path = attribute_at(type(resource), failure.field) if failure.field else ()
        if not path and failure.status == 409 and "name" in resource.raw:
            path = ("name",)
        return error(summary, f"{failure}{shortage.advice(failure.reason)}", path)
    if isinstance(failure, ClientError):
        return error(summary, str(failure))
    log.error("Unexpected failure", exc_info=failure)
    return error(summary, f"This is a bug in gcefleet: {type(failure).__name__}: {failure}")
