"""An emulator without a transport, for tests that reach into its world or make thousands of calls."""

import itertools
import json

from gcefleet.emulator.api import Emulator
from gcefleet.emulator.fleet.controller import settle
from gcefleet.emulator.links import Link
from tests.emulator.support import Client, RefusedError, relative


class Direct(Client):
    def __init__(self, version="v1", strict=True):
        self.inner = Emulator(strict=strict)
        self.world = self.inner.world
        self.emulator = self
        self._serial = itertools.count()
        self.use_version(version)

    def use_version(self, version):
        self._root = f"/compute/{version}/"

    def call(self, verb, path, body=None, **query):
        path = path if path.startswith("projects/") else f"projects/p/{path}"
        payload = b"" if body is None else json.dumps(body).encode()
        status, answer = self.inner.handle(verb, self._root + path, {k: str(v) for k, v in query.items()}, payload)
        document = json.loads(json.dumps(answer))
        if status != 200:
            raise RefusedError(status, document)
        return document

    def attempt(self, path, body=None, **query):
        """The error that an operation ends in, if any."""
        operation = self.wait(self.call("POST", path, body, **query))
        return operation["error"]["errors"][0] if "error" in operation else None

    def stored(self, path):
        return self.world.store.get(Link(relative(path) if "projects/" in path else f"projects/p/{path}"))

    def settle(self):
        settle(self.world)

    def advance(self, seconds):
        self.world.clock.run_until(self.world.clock.millis + seconds * 1000)
