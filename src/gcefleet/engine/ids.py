"""Terraform ids, import ids and resource identities."""

import json
import re

from gcefleet.declare import Resource
from gcefleet.values.diagnostics import DiagnosticError
from gcefleet.values.value import Object


def parse_import_id(resource: type[Resource], text: str) -> Object:
    """The fields that an import id gives. A self link counts as the path that it ends in."""
    path = re.sub(r"^(?:https?:)?//[^?#]*?/(?=projects/)", "", text)
    for form in resource.id_forms:
        if found := re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", form), path):
            return found.groupdict()
    forms = "".join(f"\n  {form}" for form in resource.id_forms)
    raise DiagnosticError(
        "Invalid import id", f"{json.dumps(text)} has none of the forms of {resource.terraform}:{forms}"
    )


def identity_of(resource: Resource) -> Object | None:
    return {field.name: resource[field] for field in resource.identity} or None
