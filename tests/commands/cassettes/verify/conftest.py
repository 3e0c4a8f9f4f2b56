import json
import uuid

import pytest
from click.testing import CliRunner

from gcefleet.cli.emulator import emulator as command
from gcefleet.emulator.api import Emulator
from gcefleet.emulator.catalog_file import extend
from gcefleet.emulator.scenarios.changes import set_up_world


class Upstream:
    """An emulator in Google's place, and the exchanges that a client has had with it."""

    def __init__(self, folder):
        self.folder, self.exchanges = folder, []
        self.api = Emulator()
        set_up_world(self.api.world, None, 99)

    def file(self, name, text):
        (self.folder / name).write_text(f"version = 1\n{text}")
        return self.folder / name

    def restart(self, scenario="", catalog=""):
        self.api = Emulator()
        extend(self.api.world.catalog, self.file("catalog.toml", catalog))
        set_up_world(self.api.world, self.file("scenario.toml", scenario), 99)

    def call(self, method, path, body=None, **query):
        path = "/compute/v1/" + (path if path.startswith("projects/") else f"projects/upstream/{path}")
        status, answer = self.api.handle(method, path, query, json.dumps(body).encode() if body else b"")
        exchange = {"method": method, "path": path, "query": query, "request": body, "status": status}
        self.exchanges.append(json.loads(json.dumps(exchange | {"response": answer})))
        return self.exchanges[-1]["response"]

    def write(self, method, path, body=None):
        operation = self.call(method, path, body, requestId=str(uuid.uuid4()))
        while operation.get("status", "DONE") != "DONE":
            self.pass_time(0.4)
            operation = self.call("GET", operation["selfLink"].partition("/v1/")[2])
        return operation

    def pass_time(self, seconds):
        self.api.handle("POST", "/control/v1/advance", {}, json.dumps({"by": seconds}).encode())

    def verify(self, *options, between="\n", encoding="utf-8"):
        lines = map(json.dumps, [{"gcefleet_cassette": 1}, *self.exchanges])
        (self.folder / "cassette.jsonl").write_bytes(between.join(lines).encode(encoding))
        arguments = ["--verify", self.folder / "cassette.jsonl", *options]
        return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def upstream(tmp_path):
    return Upstream(tmp_path)
