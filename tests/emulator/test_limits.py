"""The limits that docs/reference/commands/emulator.md states."""

import contextlib
import socket
from urllib.parse import urlsplit

import pytest

from gcefleet.emulator.services import lists
from tests.emulator.support import ZONE, RefusedError

DISKS = f"{ZONE}/disks"


def test_a_body_of_too_many_values(api):
    with pytest.raises(RefusedError, match=r"413 .* more than 200000 values"):
        api.call("POST", DISKS, {"name": "d", "guestOsFeatures": [{}] * 200_000})


def test_a_list_of_too_many_items(api):
    with pytest.raises(RefusedError, match=r"400 .* more than 10000 items"):
        api.call("POST", DISKS, {"name": "d", "guestOsFeatures": [{}] * 10_001})


@pytest.mark.parametrize("properties", [{"description": "a" * 2**20}, {"serviceAccounts": [{"scopes": ["s"] * 2500}]}])
def test_a_template_too_large_to_copy_into_every_vm(api, properties):
    with pytest.raises(RefusedError, match=r"400 .*resource\.properties.* 2500 values"):
        api.template(**properties)


@pytest.mark.parametrize("pattern", [".*.*.*.*.*.*.*.*b", "(a+)+b", "(a|aa)*b"])
def test_patterns_that_would_backtrack_are_served(api, pattern):
    api.insert(DISKS, name="d", description="a" * 2000)
    assert api.names(DISKS, filter=f'description eq "{pattern}"') == []


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("name eq " + "[a-z]{1000}" * 100, "too large"),
        ("name eq (a{1000}){1000}", "repetition"),
        ("name=" + "é" * 4000 + "a" * 4200, "longer than 8192"),
        ("metadata.items.value eq .*a.{900}", "takes too long"),
    ],
    ids=lambda text: text[:20],
)
def test_pathological_filters(api, expression, cause):
    template = api.template(metadata={"items": [{"key": "k", "value": "a" * 200_000}]})
    with pytest.raises(RefusedError, match=f"400 .*{cause}"):
        api.get(template.rpartition("/")[0], filter=expression.replace("metadata", "properties.metadata"))


@pytest.mark.parametrize("expression", ["name = d", "name eq d"])
def test_a_filter_has_a_budget(api, monkeypatch, expression):
    api.insert(DISKS, name="d")
    monkeypatch.setattr(lists, "MAX_CPU_SECONDS", -1)
    with pytest.raises(RefusedError, match=r"400 .*takes too long"):
        api.get(DISKS, filter=expression)


def test_a_group_of_absurd_size(group):
    with pytest.raises(RefusedError, match="400"):
        group.resize(2**31 - 1)


@pytest.mark.parametrize(
    "message",
    [
        b"\xff\x00junk\r\n\r\n",
        b"GET /" + b"a" * 40_000 + b" HTTP/1.1\r\nHost: h\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: -1\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 99999999999\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        b"POST / HTTP/1.1\r\nHost: h\r\nContent-Encoding: gzip\r\nContent-Length: 4\r\n\r\njunk",
    ],
    ids=range(6),
)
def test_broken_http_is_refused_and_the_server_lives(emulator, api, message):
    address = urlsplit(emulator.endpoint)
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        with contextlib.suppress(ConnectionError):
            connection.sendall(message)
        assert connection.recv(100).split()[1] in (b"400", b"413")
    assert api.names(DISKS) == []
