"""Replay and `verify` judge a request by its form. The discovery digest says what each method really is."""

import re

import pytest

from gcefleet.commands.cassettes.requests import ApiRequest
from gcefleet.emulator.discovery import VERSIONS, load


@pytest.mark.parametrize("version", VERSIONS)
def test_every_method_of_the_api_is_classified_as_what_it_is(version):
    for method in load(version).methods.values():
        template = method.path.replace("{association}", "reservations/x")  # The one parameter that is a path.
        path = f"/compute/{version}/" + re.sub(r"\{.*?\}", "x", template)
        request = ApiRequest(method.verb, path, {}, {"name": "n"})
        polls = method.id.endswith(("Operations.get", "Operations.wait"))
        assert bool(request.operation) == polls, method.id
        if method.path.startswith("projects/"):
            assert request.is_insert == method.id.endswith(".insert"), method.id
        if method.response:
            reads = polls or ".get" in method.id  # A few reads answer with an operation.
            writes = (method.response == "Operation" and not reads) or method.id.endswith((".setIamPolicy", ".patch"))
            assert request.is_write == writes, method.id
