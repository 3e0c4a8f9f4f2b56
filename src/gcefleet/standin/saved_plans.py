"""A saved plan is applied by the provider that made it, or not at all. Terraform does not record which that was.

So a plan of ours gets a mark that stops a Terraform without the prefix before it applies anything.

- As a rule, that is one more provider in its copy of the lock file. `apply` compares that copy with the folder's, and
  `show` does not. We take the entry out of a copy before Terraform starts.
- A Terraform that is started by its path gives us no such chance. Its plan gets a module that asks for a version of the
  official provider that does not exist. `apply` checks that unless the provider is overridden. `show -json` lists it.
- An encrypted plan can be marked only on the outside, which stops `show` too.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

import msgspec
from google.protobuf.message import DecodeError

from gcefleet.standin import RunError
from gcefleet.standin.overrides import is_official_source
from gcefleet.standin.private import NOTED, Note
from gcefleet.terraform import encryption, lock_file
from gcefleet.terraform.command import Command
from gcefleet.terraform.plans import archive
from gcefleet.terraform.plans.plan import HIDDEN, SERVED
from gcefleet.terraform.plugin import messages
from gcefleet.terraform.plugin import protocol_pb2 as pb

_LOCK_ENTRY = b'\nprovider "terraform.local/gcefleet/run" {\n  version = "1.0.0"\n}\n'
_MODULE = "planned_by_gcefleet_run"
_ENCRYPTED = b'"encryption_version":"'  # OpenTofu quotes a version that it does not know.
_LOCKED = _ENCRYPTED + b"(use `gcefleet run -- tofu` for this plan) "
_OURS = b'{"gcefleet_run":1,'  # In an unlocked copy. OpenTofu reads only its own keys.
_BY_PATH = "plans-saved-by-path"
_SDK_KEY = b'"_new_extra_shim"'  # The official provider leaves it in the private data of all that it will write.
_WRITES = (pb.SavedPlan.CREATE, pb.SavedPlan.UPDATE, pb.SavedPlan.DELETE_THEN_CREATE, pb.SavedPlan.CREATE_THEN_DELETE)


def notes(plan: Path) -> dict[str, Note]:
    """By address."""
    changes = (each for each in official_changes(plan) if each.change.action)
    return {each.address: note for each in changes if (note := Note.read(each.private))}


def mark(plan: Path, *, by_path: bool = False) -> None:
    """A plan that cannot be marked is removed."""
    try:
        if content := _encrypted(plan):
            with archive.replacing(plan, like=plan) as file:
                file.write(content.replace(_LOCKED, _ENCRYPTED).replace(_ENCRYPTED, _LOCKED))
        elif (noted := notes(plan)) and not _is_marked(plan):
            edits = _asking_for_no_version(plan) if by_path else {lock_file.NAME: lambda old: old + _LOCK_ENTRY}
            archive.rewrite(plan, plan, edits | {archive.CHANGES: lambda old: old + _hints(noted)})
    except OSError as failure:
        with suppress(OSError):
            plan.unlink()
        raise RunError(f"Cannot finish saving {plan}: {failure.strerror}.") from None


def expect(command: Command, here: Path, run_folder: Path) -> None:
    """A Terraform that was started by its path is about to write a plan, and calls no plugin afterwards."""
    if command.is_tofu and "plan" in encryption.targets(here, os.environ):
        raise RunError(
            "gcefleet cannot mark an encrypted plan of an OpenTofu that was started by its full path. Call tofu "
            "through PATH, or put `gcefleet run --` right before it."
        )
    plan = here / command.value("out")
    with (run_folder / _BY_PATH).open("a") as file:
        print(json.dumps([str(plan.resolve()), _written(plan)]), file=file)


def mark_expected(run_folder: Path) -> None:
    listed = run_folder / _BY_PATH
    for name, before in map(json.loads, listed.read_text().splitlines() if listed.exists() else ()):
        if _written(Path(name)) not in (before, None):
            mark(Path(name), by_path=True)


def _written(plan: Path) -> int | None:
    return plan.stat().st_mtime_ns if plan.is_file() else None


def _is_marked(plan: Path) -> bool:
    return _LOCK_ENTRY in archive.part(plan, lock_file.NAME) or _MODULE.encode() in archive.part(plan, archive.MODULES)


def _hints(noted: dict[str, Note]) -> bytes:
    hints = pb.SavedPlan()
    for address, note in noted.items():
        paths = [(*HIDDEN, *filter(None, hint)) for hint in note.hints.items()]
        for path in paths if note.forwarded else [SERVED, *paths]:
            hints.relevant.add(address=address, path=messages.path(path))
    return hints.SerializeToString()


def _asking_for_no_version(plan: Path) -> archive.Edits:
    source = official_changes(plan)[0].provider.split('"')[-2]
    required = {source.rpartition("/")[2]: {"source": source, "version": "0.0.0-use-gcefleet-run"}}
    return archive.with_module(_MODULE, {"terraform": {"required_providers": required}})


def unmarked(plan: Path, folder: Path) -> Path | None:
    """A copy that Terraform will apply, if the plan needs one."""
    if _LOCK_ENTRY not in archive.part(plan, lock_file.NAME):
        return unlocked(plan, folder)
    archive.rewrite(plan, folder / plan.name, {lock_file.NAME: lambda old: old.replace(_LOCK_ENTRY, b"")})
    return folder / plan.name


def unlocked(plan: Path, folder: Path) -> Path | None:
    """A copy that OpenTofu will decrypt, if the plan needs one."""
    if _LOCKED not in (content := _encrypted(plan)):
        return None
    (folder / plan.name).write_bytes(_OURS + content[1:].replace(_LOCKED, _ENCRYPTED))
    return folder / plan.name


def is_for_official(plan: Path, *, forwards_all: bool) -> bool:
    """Whether the official provider planned changes to types of ours, and so must apply them."""
    from gcefleet.compute.catalog import RESOURCES

    changes = [
        each
        for each in official_changes(plan)
        if archive.type_of(each.address) in RESOURCES.names
        and (_is_written(each) or each.change.action == pb.SavedPlan.DELETE)
    ]
    encrypted = _encrypted(plan)
    if _LOCKED in encrypted or encrypted.startswith(_OURS) or any(each.private.startswith(NOTED) for each in changes):
        if forwards_all:
            raise RunError(f"gcefleet planned {plan}, so it cannot be applied with GCEFLEET_FORWARD_ALL. Plan again.")
        return False
    if forwards_all or not (changes or encrypted):
        return False
    if any(_is_written(each) and _SDK_KEY not in each.private for each in changes):
        raise RunError(
            f"An earlier gcefleet seems to have saved {plan}, and this one would apply it differently. Plan again."
        )
    return True


def _is_written(change: pb.SavedPlan.Resource) -> bool:
    """An update that only makes a value sensitive is planned by no provider."""
    values = [each.msgpack for each in change.change.values]
    is_only_marked = change.change.action == pb.SavedPlan.UPDATE and len(set(values)) == 1
    return change.change.action in _WRITES and not is_only_marked


def official_changes(plan: Path) -> list[pb.SavedPlan.Resource]:
    """Those under the source addresses of the official provider, whoever planned them."""
    with suppress(DecodeError, msgspec.DecodeError):  # Terraform will say what is wrong with it.
        changes = pb.SavedPlan.FromString(archive.part(plan, archive.CHANGES)).changes
        return [each for each in changes if is_official_source(each.provider)]
    return []


def _encrypted(plan: Path) -> bytes:
    with suppress(OSError):
        if plan.is_file():
            with plan.open("rb") as file:
                content = b"{" + file.read() if file.read(1) == b"{" else b""
            return content if _ENCRYPTED in content else b""
    return b""
