"""Our notes in Terraform's private state: {"gcefleet": {"version": 1, ...}}, beside the official provider's keys."""

import json

from gcefleet.model import Json
from gcefleet.terraform.values import DiagnosticError

VERSION = 1
_KEY = "gcefleet"


def notes_in(private: bytes) -> Json:
    notes = dict(_parse(private).get(_KEY, {}))
    if (version := notes.pop("version", VERSION)) > VERSION:
        detail = f"A later gcefleet wrote this resource's private state (version {version}). Upgrade gcefleet."
        raise DiagnosticError("State is too new", detail)
    return notes


def with_notes(private: bytes, notes: Json) -> bytes:
    whole = {key: value for key, value in _parse(private).items() if key != _KEY}
    if notes:
        whole[_KEY] = {"version": VERSION} | notes
    return json.dumps(whole, sort_keys=True, separators=(",", ":")).encode() if whole else b""


def _parse(private: bytes) -> Json:
    return (json.loads(private) if private else None) or {}
