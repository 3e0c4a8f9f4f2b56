"""One call of Terraform or OpenTofu: what it is to do, and where."""

import json
import shlex
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from gcefleet.standin import RunError

_GROUPS = ("state", "workspace", "env", "providers")


class Invocation:
    def __init__(self, arguments: list[str], environment: Mapping[str, str]) -> None:
        start = next((index for index, each in enumerate(arguments) if not each.startswith("-")), len(arguments))
        words = arguments[start : start + 2]
        if words and (words[0] not in _GROUPS or words[-1].startswith("-")):
            words = words[:1]
        self.command = " ".join(words)
        self.head, self.tail = arguments[: start + len(words)], arguments[start + len(words) :]
        chdir = [each.partition("=")[2] for each in arguments[:start] if each.startswith("-chdir=")]
        self.folder = Path(*chdir[-1:]).resolve()
        self.data = self.folder / (environment.get("TF_DATA_DIR") or ".terraform")
        self.workspace = environment.get("TF_WORKSPACE") or _text(self.data / "environment").strip() or "default"
        added = [_split(name, environment) for name in ("TF_CLI_ARGS", arguments_variable(self.command))]
        self.words = [*added[0], *added[1], *self.tail]
        self._flags = {each.lstrip("-").partition("=")[0] for each in (*self.head, *self.words) if each.startswith("-")}

    def has(self, *flags: str) -> bool:
        return not self._flags.isdisjoint(flags)

    def value(self, flag: str) -> str | None:
        """The last one given, as -flag=value or -flag value."""
        found = None
        for word, following in pairwise([*self.words, ""]):
            name, equals, value = word.partition("=")
            if name in (f"-{flag}", f"--{flag}"):
                found = value if equals else following
        return found

    @property
    def plan_file(self) -> Path | None:
        """What may be the saved plan that it applies."""
        return self.folder / self.words[-1] if self.command == "apply" and self.words else None

    def backend(self) -> tuple[str, dict[str, Any]]:
        """The type and settings that `init` recorded."""
        record = self.data / "terraform.tfstate"
        try:
            backend = json.loads(_text(record) or "{}").get("backend") or {}
            return backend.get("type") or "local", backend.get("config") or {}
        except (ValueError, AttributeError):
            raise RunError(f"Cannot tell the backend from {record}. Run `init -reconfigure`.") from None


def arguments_variable(command: str) -> str:
    return "TF_CLI_ARGS_" + command.replace(" ", "_").replace("-", "_")


def _split(name: str, environment: Mapping[str, str]) -> list[str]:
    try:
        return shlex.split(environment.get(name, ""))
    except ValueError as failure:
        raise RunError(f"Cannot read {name}: {failure}.") from None


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
