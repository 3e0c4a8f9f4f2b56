"""Encryption keys. Of a customer-supplied key only the hash is kept."""

import base64
import hashlib

from gcefleet.emulator.documents import Json, dig, pick
from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import Fields

_KEY_BYTES = {"rawKey": 32, "rsaEncryptedKey": 256}


def seal(owner: Fields, field: str) -> None:
    """Replace the key that a request holds with what a resource shows of it."""
    if key := _shown(owner.part(field)):
        owner.document[field] = key
    else:
        owner.document.pop(field, None)


def check_unlocks(key: Fields, resource: Link, protection: Json) -> None:
    """`protection` is the sealed key of the resource. Only a customer-supplied key has to be presented."""
    if expected := protection.get("sha256"):
        given = _shown(key).get("sha256")
        if given is None:
            message = f"'{resource}' is protected with a customer supplied encryption key, but none was provided."
            raise ApiError(400, "resourceIsEncryptedWithCustomerEncryptionKey", message)
        if given != expected:
            message = f"The encryption key provided for '{resource}' does not match the key that it was encrypted with."
            raise ApiError(400, "customerEncryptionKeyIsIncorrect", message)


def check_disks_unlocked(vm: Json, given: dict[Link, Fields]) -> None:
    for entry in vm["disks"]:
        if "source" in entry:
            key = given.get(entry["source"], Fields({}))
            check_unlocks(key, entry["source"], dig(entry, "diskEncryptionKey", {}))


def _shown(key: Fields) -> Json:
    kinds = [kind for kind in (*_KEY_BYTES, "kmsKeyName") if key.get(kind)]
    key.refuse("kmsKeyName", len(kinds) > 1 and "kmsKeyName" in kinds, "Only one kind of key can be given.")
    if name := key.get("kmsKeyName"):
        versioned = name if "/cryptoKeyVersions/" in name else f"{name}/cryptoKeyVersions/1"
        return pick(key.document, "kmsKeyServiceAccount") | {"kmsKeyName": versioned}
    if not kinds:
        return {}
    try:
        text = key.get(kinds[0]).rstrip("=")  # Google takes a key without its padding too.
        secret = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        secret = b""
    if len(secret) != _KEY_BYTES[kinds[0]]:
        # Not `refuse`, which would quote the key.
        message = f"Invalid value for field '{key.path}.{kinds[0]}'. Must be {_KEY_BYTES[kinds[0]]} bytes in base64."
        raise ApiError(400, "invalid", message)
    # Only Google can unwrap an RSA-wrapped key, so the wrapping stands in for the key.
    return {"sha256": base64.b64encode(hashlib.sha256(secret).digest()).decode()}
