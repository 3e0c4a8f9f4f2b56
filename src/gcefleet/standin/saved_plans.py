"""A saved plan is applied by the provider that made it, or not at all. Terraform does not record which that was.

A plan of ours gets one more provider in its copy of the lock file. Terraform compares that copy with the folder's
before it applies anything, and `show` does not. So only a run that takes the entry out again can apply it.
"""

from contextlib import suppress
from pathlib import Path

import msgspec
from google.protobuf.message import DecodeError

from gcefleet.standin import RunError
from gcefleet.standin.overrides import is_official_source
from gcefleet.standin.private import NOTED, Note
from gcefleet.terraform import lock_file
from gcefleet.terraform.plans import archive
from gcefleet.terraform.plans.plan import HIDDEN, SERVED
from gcefleet.terraform.plugin import messages
from gcefleet.terraform.plugin import protocol_pb2 as pb

_LOCK_ENTRY = b'\nprovider "terraform.local/gcefleet/run" {\n  version = "1.0.0"\n}\n'
# OpenTofu's encrypted plans are JSON, of which it reads only its own keys.
_ENCRYPTED, _OUR_KEY = b'"encrypted_data"', b'{"gcefleet_run":1,'
_SDK_KEY = b'"_new_extra_shim"'  # The official provider leaves it in the private data of all that it will write.
_WRITES = (pb.SavedPlan.CREATE, pb.SavedPlan.UPDATE, pb.SavedPlan.DELETE_THEN_CREATE, pb.SavedPlan.CREATE_THEN_DELETE)


def notes(plan: Path) -> dict[str, Note]:
    """By address."""
    changes = (each for each in official_changes(plan) if each.change.action)
    return {each.address: note for each in changes if (note := Note.read(each.private))}


def mark(plan: Path) -> None:
    if content := _encrypted(plan):
        with archive.replacing(plan, like=plan) as file:
            file.write(content if content.startswith(_OUR_KEY) else _OUR_KEY + content[1:])
    elif (noted := notes(plan)) and _LOCK_ENTRY not in archive.part(plan, lock_file.NAME):
        hints = pb.SavedPlan()
        for address, note in noted.items():
            paths = [(*HIDDEN, *filter(None, hint)) for hint in note.hints.items()]
            for path in paths if note.forwarded else [SERVED, *paths]:
                hints.relevant.add(address=address, path=messages.path(path))
        more = hints.SerializeToString()
        archive.rewrite(
            plan, plan, {lock_file.NAME: lambda old: old + _LOCK_ENTRY, archive.CHANGES: lambda old: old + more}
        )


def unmarked(plan: Path, folder: Path) -> Path | None:
    """A copy that Terraform will apply, if the plan needs one."""
    if _LOCK_ENTRY not in archive.part(plan, lock_file.NAME):
        return None
    archive.rewrite(plan, folder / plan.name, {lock_file.NAME: lambda old: old.replace(_LOCK_ENTRY, b"")})
    return folder / plan.name


def is_for_official(plan: Path, *, forwards_all: bool, is_marked_if_ours: bool) -> bool:
    """Whether the official provider planned changes to types of ours, and so must apply them."""
    from gcefleet.compute.catalog import RESOURCES

    changes = [
        each
        for each in official_changes(plan)
        if archive.type_of(each.address) in RESOURCES.names
        and (_is_written(each) or each.change.action == pb.SavedPlan.DELETE)
    ]
    encrypted = _encrypted(plan)
    if encrypted.startswith(_OUR_KEY) or any(each.private.startswith(NOTED) for each in changes):
        if forwards_all:
            raise RunError(f"gcefleet planned {plan}, so it cannot be applied with GCEFLEET_FORWARD_ALL. Plan again.")
        return False
    if forwards_all or not (changes or (encrypted and is_marked_if_ours)):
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
