"""Google's batch format: many HTTP calls as the parts of one multipart body, and their answers likewise."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from http.client import responses
from urllib.parse import parse_qsl, unquote

from gcefleet.emulator.discovery import VERSIONS
from gcefleet.emulator.errors import bad_request

MAX_CALLS = 1000  # Google's limit.
MAX_HEAD_BYTES = 2**16  # Of a part's own headers, and of its call's request line and headers.
PATHS = {f"/batch/compute/{version}": f"/compute/{version}/" for version in VERSIONS}

# A line of an answer is a header or JSON, so none can start with this delimiter.
ANSWER_TYPE = "multipart/mixed; boundary=batch_answers"
_ANSWER_DELIMITER = b"--batch_answers"

_BOUNDARY = re.compile(
    r"""multipart/mixed\s*;(?:.*;)?\s*boundary=(?:"([ !#-~]{1,70})"|([!#-:<-~]{1,70})\s*(;|$))""", re.I
)
_BLANK_LINE = re.compile(rb"(?:\A|\n)\r?\n")
_CONTENT_ID = re.compile(r"^content-id:[ \t]*(.*)", re.I | re.M)
_REQUEST_LINE = re.compile(r"([A-Z]+) (?:https?://[^/ ]+)?(/[^ ?]*)(?:\?([^ ]*))?(?: HTTP/1\.[01])?")


@dataclass(frozen=True, slots=True)
class Part:
    content_id: str | None
    http_method: str
    path: str
    query: list[tuple[str, str]]
    payload: bytes


def read_parts(content_type: str, payload: bytes, root: str) -> list[Part]:
    """All are read before any is carried out, so a malformed batch changes nothing. `root` starts every path."""
    boundary = _BOUNDARY.match(content_type[:1024])
    if boundary is None:
        raise bad_request("A batch must have the content type multipart/mixed, with a boundary.")
    delimiter = f"\n--{boundary[1] or boundary[2]}".encode()
    enclosed, closed, _ = (b"\n" + payload).partition(delimiter + b"--")
    if not closed:
        raise bad_request("The batch does not end with its closing boundary.")
    _, *parts = enclosed.split(delimiter, MAX_CALLS + 1)
    if not 1 <= len(parts) <= MAX_CALLS:
        raise bad_request(f"A batch must hold between 1 and {MAX_CALLS} calls.")
    return [_read_part(part.partition(b"\n")[2], number, root) for number, part in enumerate(parts, 1)]


def write_answers(answers: Iterable[tuple[Part, int, bytes]]) -> bytes:
    lines = []
    for part, status, body in answers:
        head = ["Content-Type: application/http"]
        if part.content_id is not None:
            head.append(f"Content-ID: <response-{part.content_id}>")
        head += ["", f"HTTP/1.1 {status} {responses.get(status, 'Error')}"]
        head += ["Content-Type: application/json; charset=UTF-8", f"Content-Length: {len(body)}", ""]
        lines += [_ANSWER_DELIMITER, *map(str.encode, head), body]
    return b"\r\n".join([*lines, _ANSWER_DELIMITER + b"--", b""])


def _read_part(part: bytes, number: int, root: str) -> Part:
    headers, call = _split_head(part, number)
    head, body = _split_head(call, number)
    line = _REQUEST_LINE.fullmatch(head.partition("\n")[0])
    if line is None:
        raise bad_request(f"Part {number} of the batch does not hold an HTTP request.")
    path = unquote(line[2])
    if not path.startswith(root):
        raise bad_request(f"Part {number} of the batch calls a path outside {root}.")
    content_id = _CONTENT_ID.search(re.sub(r"\n(?=[ \t])", "", headers))  # Python's clients fold long ids.
    query = parse_qsl(line[3] or "", keep_blank_values=True)
    return Part(content_id and content_id[1].strip().strip("<>"), line[1], path, query, body)


def _split_head(message: bytes, number: int) -> tuple[str, bytes]:
    """Google's clients end lines with LF alone, and a call without a body may lack the blank line."""
    head, *body = _BLANK_LINE.split(message, maxsplit=1)
    if len(head) > MAX_HEAD_BYTES:
        raise bad_request(f"The headers of part {number} of the batch exceed {MAX_HEAD_BYTES} bytes.")
    return head.decode(errors="replace").replace("\r", ""), b"".join(body)
