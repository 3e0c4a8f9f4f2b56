import contextlib
import email
import json
from http.client import HTTPConnection
from random import Random
from urllib.parse import urlsplit

import pytest

from gcefleet.emulator import http

NETWORKS = "/compute/v1/projects/p/global/networks"
INSERT = f'POST {NETWORKS} HTTP/1.1\nContent-Type: application/json\n\n{{"name": "n", "autoCreateSubnetworks": false}}'
GET = f"GET {NETWORKS}/default"


def multipart(*calls, newline="\r\n"):
    parts = (f"--b\nContent-Type: application/http\nContent-ID: <id+{n}>\n\n{call}\n" for n, call in enumerate(calls))
    return f"{''.join(parts)}--b--\n".replace("\n", newline).encode()


def post(emulator, payload, content_type="multipart/mixed; boundary=b", version="v1"):
    with contextlib.closing(HTTPConnection(urlsplit(emulator.endpoint).netloc, timeout=30)) as connection:
        connection.request("POST", f"/batch/compute/{version}", payload, {"Content-Type": content_type})
        response = connection.getresponse()
        body = f"Content-Type: {response.headers['Content-Type']}\r\n\r\n".encode() + response.read()
    return response.status, email.message_from_bytes(body)


def answers(message):
    """The status and the document of each part."""
    texts = [part.get_payload() for part in message.get_payload()]
    return [(int(text.split()[1]), json.loads(text.partition("\r\n\r\n")[2])) for text in texts]


@pytest.mark.parametrize("newline", ["\r\n", "\n"])
def test_each_call_gets_its_own_answer_in_order(emulator, newline):
    calls = [f"GET {NETWORKS}/n", INSERT, f"GET https://compute.googleapis.com{NETWORKS}?filter=name%3Dn HTTP/1.1\n"]
    status, message = post(emulator, multipart(*calls, newline=newline), 'multipart/mixed; boundary="b"')
    (missing, _), (inserted, _), (_, listed) = answers(message)
    assert (status, missing, inserted, [item["name"] for item in listed["items"]]) == (200, 404, 200, ["n"])
    assert [part["Content-ID"] for part in message.get_payload()] == [f"<response-id+{n}>" for n in range(3)]


def get(emulator, path):
    with contextlib.closing(HTTPConnection(urlsplit(emulator.endpoint).netloc, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()


def test_an_answer_of_the_control_api_ends_its_line(emulator):
    assert get(emulator, "/control/v1/status")[1].endswith(b"}\n")


def test_beta_has_its_own_endpoint(emulator):
    _, message = post(emulator, multipart(GET.replace("v1", "beta")), version="beta")
    assert "/compute/beta/" in answers(message)[0][1]["selfLink"]


def test_a_full_batch_is_served(emulator):
    _, message = post(emulator, multipart(*[GET] * http.MAX_BATCH_CALLS))
    assert [status for status, _ in answers(message)] == [200] * http.MAX_BATCH_CALLS


MALFORMED = {
    "between 1 and 1000": multipart(*[INSERT] * 1001),
    "must hold between": multipart(),
    "closing boundary": multipart(INSERT)[:-4],
    "Part 2 of the batch does not hold": multipart(INSERT, "junk"),
    "outside /compute/v1/": multipart(INSERT, "POST /batch/compute/v1"),
    "calls a path outside": multipart(INSERT, GET.replace("v1", "beta")),
    "headers of part 2": multipart(INSERT, f"{GET}?{'a=b&' * 20_000}"),
}


@pytest.mark.parametrize("cause", MALFORMED)
def test_a_malformed_batch_changes_nothing(emulator, cause):
    status, message = post(emulator, MALFORMED[cause])
    assert (status, emulator.calls) == (400, [])
    assert cause in message.get_payload()


@pytest.mark.parametrize("content_type", ["application/json", "multipart/mixed", "multipart/mixed; boundary=\xff"])
def test_a_batch_needs_a_boundary(emulator, content_type):
    assert post(emulator, multipart(GET), content_type)[0] == 400


def test_calls_beyond_the_limit_on_answers_are_not_carried_out(emulator, monkeypatch):
    monkeypatch.setattr(http, "MAX_BATCH_ANSWER_BYTES", 10)
    _, message = post(emulator, multipart(GET, INSERT))
    assert [status for status, _ in answers(message)] == [200, 413]
    assert len(emulator.calls) == 1


def test_damaged_batches_are_served_or_refused(emulator):
    random, statuses = Random(0), set()
    for _ in range(300):
        payload = bytearray(multipart(INSERT, f"{GET}?alt=json"))
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(payload))
            payload[at : at + random.randint(0, 9)] = random.choice([b"", b"\n", b"\xff", b"%ff", b"\n--b", b"\0"])
        statuses.add(post(emulator, bytes(payload))[0])
    assert statuses == {200, 400}
