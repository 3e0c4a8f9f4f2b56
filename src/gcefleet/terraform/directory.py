"""A working directory: its data folder, workspace, backend, state files and modules."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from gcefleet.terraform import UnreadableError
from gcefleet.text import decode

_STATE = BACKEND_RECORD = "terraform.tfstate"
_SOURCES = ("*.tf", "*.tofu", "*.tf.json", "*.tofu.json")


class Backend(NamedTuple):
    type: str = "local"
    settings: Mapping[str, Any] = {}
    is_declared: bool = False


class WorkingDirectory:
    def __init__(self, path: Path = Path(), environment: Mapping[str, str] = os.environ) -> None:
        self.path = path.absolute()
        self.data = self.path / (environment.get("TF_DATA_DIR") or ".terraform")
        self._chosen_workspace = environment.get("TF_WORKSPACE")

    @cached_property
    def workspace(self) -> str:
        with suppress(OSError):
            return self._chosen_workspace or _text(self.data / "environment").strip() or "default"
        return "default"

    @cached_property
    def backend(self) -> Backend:
        """As `init` recorded it."""
        record = self.data / BACKEND_RECORD
        try:
            found = json.loads(_text(record) or "{}").get("backend")
            return Backend(found.get("type") or "local", dict(found.get("config") or {}), True) if found else Backend()
        except (OSError, ValueError, AttributeError, TypeError, RecursionError):
            raise UnreadableError(f"Cannot tell the backend from {record}. Run `init -reconfigure`.") from None

    def state_file(self, backend: Backend, given: str = "") -> Path:
        """Where a local backend keeps this workspace. `given` is the value of -state."""
        if self.workspace == "default":
            return self.path / (given or backend.settings.get("path") or _STATE)
        return self.path / (given or self._workspaces(backend) / self.workspace / _STATE)

    def file_with_state(self) -> Path | None:
        """A local state of any workspace that holds something, or may."""
        named = self.path / (self.backend.settings.get("path") or _STATE)
        files = [self.path / _STATE, named, *self._workspaces(self.backend).glob(f"*/{_STATE}")]
        return next(filter(_holds_something, files), None)

    def modules(self) -> dict[str, Path]:
        """The folder of each that `init` installed, by the dotted names of its calls. The root's key is empty."""
        manifest = self.data / "modules" / "modules.json"
        try:
            listed = json.loads(_text(manifest))["Modules"] if manifest.exists() else []
            return {"": self.path} | {each["Key"]: self.path / each["Dir"] for each in listed}
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            raise UnreadableError(f"Cannot read {manifest}. Run `init` again.") from None

    def sources(self) -> dict[Path, str]:
        """The text of each file of every module."""
        return {file: text for folder in set(self.modules().values()) for file, text in module_files(folder).items()}

    def _workspaces(self, backend: Backend) -> Path:
        return self.path / str(backend.settings.get("workspace_dir") or "terraform.tfstate.d")


def module_files(folder: Path) -> dict[Path, str]:
    """The text of each file of a module, overrides last. Terraform passes over hidden ones, such as an editor's."""
    files = [file for pattern in _SOURCES for file in folder.glob(pattern) if not file.name.startswith(".")]
    files.sort(key=lambda file: (file.name.removesuffix(".json").rpartition(".")[0].endswith("override"), file.name))
    return {file: decode(file.read_bytes()) for file in files if file.is_file()}


def _holds_something(file: Path) -> bool:
    try:
        state = json.loads(file.read_bytes().strip() or '{"resources": []}')
        return bool(state["resources"] or state.get("outputs"))
    except FileNotFoundError:
        return False
    except (OSError, ValueError, LookupError, TypeError):
        return True  # Encrypted, old or damaged.


def _text(path: Path) -> str:
    return decode(path.read_bytes()) if path.is_file() else ""
