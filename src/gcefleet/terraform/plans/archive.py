"""The file that `plan -out` writes: a zip of the changes, the state, the lock file and a copy of the configuration."""

import json
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from gcefleet.terraform.directory import Backend
from gcefleet.text import decode

Edits: TypeAlias = dict[str, Callable[[bytes], bytes]]  # By the name of a part.

CHANGES, STATE, MODULES = "tfplan", "tfstate", "tfconfig/modules.json"
_CONFIGURATION = "tfconfig/m-"
_LARGEST_PART = 1 << 30
_UNREADABLE = (OSError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


def part(plan: Path, name: str, most: int = _LARGEST_PART) -> bytes:
    """Nothing, if it is no plan that we can read. Terraform will say what is wrong with it."""
    with suppress(*_UNREADABLE):
        if plan.is_file():
            with zipfile.ZipFile(plan) as archive, archive.open(name) as content:
                return content.read(most)
    return b""


def configuration(plan: Path) -> dict[Path, str] | None:
    with suppress(*_UNREADABLE):
        if plan.is_file():
            with zipfile.ZipFile(plan) as archive:
                names = (name for name in archive.namelist() if name.startswith(_CONFIGURATION))
                return {Path(name): decode(archive.read(name)) for name in names}
    return None


def backend(plan: Path) -> Backend | None:
    """The one for which it was made. Terraform applies it there, whatever `init` has recorded since."""
    import msgspec  # Not above, since `gcefleet run` imports this module before every command.
    from google.protobuf.message import DecodeError

    from gcefleet.terraform.plugin import protocol_pb2 as pb

    with suppress(DecodeError, msgspec.DecodeError):
        if (found := pb.SavedPlan.FromString(part(plan, CHANGES)).backend).type:
            return Backend(found.type, msgspec.msgpack.decode(found.config.msgpack, type=dict), is_declared=True)
    return None


def module_of(file: Path) -> list[str]:
    """The names of the calls that lead to a file of `configuration`."""
    return [name for name in file.parts[1].removeprefix("m-").split(".") if name]


def rewrite(plan: Path, target: Path, edits: Edits) -> None:
    """A part that the plan lacks is edited as an empty one."""
    with (
        zipfile.ZipFile(plan) as old,
        replacing(target, like=plan) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in dict.fromkeys([*old.namelist(), *edits]):
            new.writestr(name, edits.get(name, bytes)(old.read(name) if name in old.NameToInfo else b""))


def with_module(name: str, content: object) -> Edits:
    """Makes the root module call one more, which has that content in Terraform's JSON syntax."""
    call, entry = {"module": {name: {"source": f"./{name}"}}}, {"Key": name, "Source": f"./{name}", "Dir": name}
    return {
        MODULES: lambda old: json.dumps([*json.loads(old), entry]).encode(),
        f"{_CONFIGURATION}/{name}.tf.json": lambda _: json.dumps(call).encode(),
        f"{_CONFIGURATION}{name}/main.tf.json": lambda _: json.dumps(content).encode(),
    }


@contextmanager
def replacing(target: Path, *, like: Path) -> Iterator[BinaryIO]:
    """The target is never half written."""
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".plan-")
    try:
        with open(descriptor, "wb") as file:
            yield file
        shutil.copymode(like, draft)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)


def type_of(address: str) -> str:
    """Of a resource instance, with `data.` before that of a data source."""
    names = re.sub(r'\["(?:[^"\\]|\\.)*"\]', "", address).split(".")
    while names[0] == "module" and names[2:]:
        del names[:2]
    return ".".join(names[:-1])
