"""Finds the credentials, decides whether a request needs a token, and keeps one fresh.

No message quotes a value: whatever it was meant to be, it may be a key.
"""

import asyncio
import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gcefleet.client import urls
from gcefleet.client.errors import CredentialsError
from gcefleet.client.settings import Settings
from gcefleet.text import decode

if TYPE_CHECKING:
    from google.auth.credentials import Credentials

LARGEST_FILE = 1 << 20
LOGIN_ADVICE = "Run `gcloud auth application-default login`, or set credentials or access_token."


class Authorizer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._credentials: Credentials | None = None
        self._renewal: asyncio.Task[str] | None = None

    async def token(self, endpoint: str) -> str | None:
        settings = self._settings
        if not urls.is_private(endpoint):
            raise CredentialsError(
                f"Credentials are not sent over plain HTTP to {endpoint}. Use https, or a loopback address."
            )
        if not settings.impersonate_service_account and not settings.external_identity:
            if settings.access_token:
                return self._given_token
            if not settings.credentials and urls.is_loopback(endpoint):
                return None  # An emulator has no business with the user's real credentials.
        renewal = self._renewal
        if renewal is None or (renewal.done() and not self._is_usable(renewal)):
            renewal = self._renewal = asyncio.create_task(asyncio.to_thread(self._renew))
            renewal.add_done_callback(self._is_usable)  # Or asyncio would log a failure that nobody stayed for.
        return await asyncio.shield(renewal)  # One call's deadline must not end what the others wait for.

    def drop(self, refused: str | None) -> bool:
        """Forgets a token that the API refused, unless it is replaced already. Returns whether another can be had."""
        renewal = self._renewal
        if renewal and renewal.done() and self._is_usable(renewal) and renewal.result() == refused:
            self._renewal = None
        return self._credentials is not None

    @cached_property
    def _given_token(self) -> str:
        return read_token(self._settings.access_token or "")

    def _is_usable(self, renewal: "asyncio.Task[str]") -> bool:
        failed = renewal.cancelled() or renewal.exception()
        return not failed and self._credentials is not None and bool(self._credentials.valid)

    def _renew(self) -> str:
        from gcefleet.client import credentials  # google-auth is slow to import, and often not needed.

        self._credentials = credentials.refresh(self._credentials or credentials.load(self._settings), self._settings)
        return checked_token(self._credentials.token or "")


def read_token(path_or_token: str) -> str:
    given = path_or_token.strip()
    return checked_token(_text_of(given, "The access token's file cannot be read") if _is_file(given) else given)


def checked_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise CredentialsError("The access token is not valid: it must be one word of printable ASCII.")
    return token


def read_credentials(path_or_json: str) -> dict[str, Any]:
    text = path_or_json.removeprefix("\ufeff").strip()
    if not text.startswith("{"):
        text = _text_of(text, "The credentials are neither JSON nor a readable file")
    return _parsed(text, "The credentials are")


def read_default_credentials() -> dict[str, Any] | None:
    """The application default credentials, if a file holds them."""
    if named := os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
        source = "The file that GOOGLE_APPLICATION_CREDENTIALS names"
        return _parsed(_text_of(named, f"{source} cannot be read"), f"{source} is")
    folder = os.environ.get("CLOUDSDK_CONFIG") or "~/.config/gcloud"
    if _is_file(file := os.path.join(folder, "application_default_credentials.json")):
        return _parsed(_text_of(file, f"{file} cannot be read"), f"{file} is")
    return None


def _is_file(path: str) -> bool:
    return "\0" not in path and os.path.isfile(os.path.expanduser(path))


def _text_of(path: str, complaint: str) -> str:
    try:
        with Path(os.path.expanduser(path)).open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except (OSError, ValueError) as failure:
        raise CredentialsError(f"{complaint} ({getattr(failure, 'strerror', 'not a path')}).") from None
    if len(content) > LARGEST_FILE:
        raise CredentialsError(f"{complaint} (larger than 1 MiB).")
    return decode(content).strip()


def _parsed(text: str, subject: str) -> dict[str, Any]:
    try:
        info = json.loads(text)
    except (ValueError, RecursionError):
        info = None
    if not isinstance(info, dict):
        raise CredentialsError(f"{subject} not a valid JSON object.")
    return info
