"""A server in a process of its own, and one connection to it."""

import json
import subprocess
import sys
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from dev.bench.result import BenchmarkError

_ROOT = Path(__file__).resolve().parents[2]


class Usage(NamedTuple):
    cpu_seconds: float
    peak_bytes: float


class Server:
    """The module's `main` must print its endpoint first."""

    def __init__(self, module: str, *arguments: str) -> None:
        command = [sys.executable, "-m", "dev.bench.metered", module, *arguments]
        pipe = subprocess.PIPE
        self._log = TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(command, cwd=_ROOT, stdin=pipe, stdout=pipe, stderr=self._log, bufsize=0)
        self.endpoint = self._read_line().strip()
        self._connection = HTTPConnection(urlsplit(self.endpoint).netloc, timeout=120)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()
        self._process.kill()
        self._process.communicate()
        self._log.close()

    def usage(self) -> Usage:
        assert self._process.stdin
        self._process.stdin.write(b"\n")
        return Usage(*map(float, self._read_line().split()))

    def send(self, verb: str, path: str, body: object = None) -> bytes:
        """The path starts below a project, unless it starts with a slash."""
        url = path if path.startswith("/") else f"/compute/v1/projects/bench/{path}"
        self._connection.request(verb, url, None if body is None else json.dumps(body))
        response = self._connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise BenchmarkError(f"{verb} {path}: {answer.decode()}")
        return answer

    def get(self, path: str) -> Any:
        return json.loads(self.send("GET", path))

    def vms(self) -> Iterator[Any]:
        token = ""
        while token is not None:
            page = self.get(f"aggregated/instances?pageToken={token}")
            yield from (vm for scope in page["items"].values() for vm in scope.get("instances", []))
            token = page.get("nextPageToken")

    def write(self, verb: str, path: str, body: object = None) -> None:
        link = json.loads(self.send(verb, path, body))["selfLink"]
        operation = self.get(link.partition("/projects/bench/")[2])
        if operation["status"] != "DONE" or "error" in operation:
            raise BenchmarkError(f"{verb} {path}: {operation}")

    def _read_line(self) -> str:
        assert self._process.stdout
        line: bytes = self._process.stdout.readline()
        if not line:
            self._log.seek(0)
            raise BenchmarkError(f"The server ended.\n{self._log.read().decode(errors='replace')[-1500:]}")
        return line.decode()
