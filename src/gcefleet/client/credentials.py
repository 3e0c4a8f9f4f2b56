"""Credentials through google-auth. Everything here blocks, so it runs in a thread."""

import json
import os
import warnings
from pathlib import Path
from typing import Any

import google.auth
import google.oauth2.credentials
import requests
from google.auth import exceptions, impersonated_credentials
from google.auth.credentials import Credentials
from google.auth.transport.requests import Request

from gcefleet.client import urls
from gcefleet.client.errors import CredentialsError, TransportError
from gcefleet.client.settings import Settings

CLOUD_PLATFORM = "https://www.googleapis.com/auth/cloud-platform"
DEFAULT_SCOPES = (CLOUD_PLATFORM, "https://www.googleapis.com/auth/userinfo.email")


def load(settings: Settings) -> Credentials:
    scopes = list(settings.scopes or DEFAULT_SCOPES)
    if not settings.impersonate_service_account:
        return _own_credentials(settings, scopes)
    return impersonated_credentials.Credentials(
        source_credentials=_own_credentials(settings, [CLOUD_PLATFORM]),
        target_principal=settings.impersonate_service_account,
        target_scopes=scopes,
        delegates=[_account_name(delegate) for delegate in settings.impersonate_delegates],
    )


def refresh(credentials: Credentials, settings: Settings) -> Credentials:
    with _TokenSession(settings.request_timeout) as session:
        try:
            credentials.refresh(Request(session))
        except exceptions.GoogleAuthError as failure:
            message = f"Cannot get an access token: {_words(failure)}"
            if isinstance(failure, exceptions.TransportError) or failure.retryable:
                raise TransportError(message, "unreachable") from None
            raise CredentialsError(message) from None
        except (KeyError, TypeError, ValueError):
            raise CredentialsError("Cannot get an access token: the token server's answer makes no sense.") from None
    return credentials


def _own_credentials(settings: Settings, scopes: list[str]) -> Credentials:
    if settings.access_token:
        return google.oauth2.credentials.Credentials(
            settings.access_token.strip(), universe_domain=settings.universe_domain or "googleapis.com"
        )
    found: Credentials
    if settings.credentials:
        info = _read(settings.credentials)
        try:
            with warnings.catch_warnings():
                # It is deprecated for credentials from strangers. These are the user's own, and of any kind.
                warnings.simplefilter("ignore", DeprecationWarning)
                found, _ = google.auth.load_credentials_from_dict(info)
        except (exceptions.GoogleAuthError, AttributeError, KeyError, TypeError, ValueError) as failure:
            raise CredentialsError(f"The credentials are not valid: {_words(failure)}") from None
    else:
        try:
            found, _ = google.auth.default()
        except exceptions.GoogleAuthError as failure:
            raise CredentialsError(
                f"No usable credentials: {_words(failure)}\n"
                "Run `gcloud auth application-default login`, or set credentials or access_token."
            ) from None
    # Scoped only now: given scopes, the loaders ask another API for a project id, which we do not need.
    scoped: Credentials = google.auth.credentials.with_scopes_if_required(found, scopes)
    return scoped


def _read(path_or_json: str) -> dict[str, Any]:
    """No message quotes the value: whatever it was meant to be, it may be a key."""
    text = path_or_json.removeprefix("\ufeff").strip()
    try:
        # Given bytes, json.loads also reads a BOM and UTF-16, which Windows tools write.
        info = json.loads(text if text.startswith("{") else Path(os.path.expanduser(text)).read_bytes())
    except OSError as failure:
        raise CredentialsError(f"The credentials are neither JSON nor a readable file ({failure.strerror}).") from None
    except ValueError:
        info = None
    if not isinstance(info, dict):
        raise CredentialsError("The credentials are not a valid JSON object.")
    return info


def _account_name(email: str) -> str:
    return email if email.startswith("projects/") else f"projects/-/serviceAccounts/{email}"


def _words(failure: Exception) -> str:
    """The text in a failure. Its other arguments are whole responses and keys."""
    parts = [_words(part) if isinstance(part, Exception) else part for part in failure.args]
    harmless = [part for part in parts if isinstance(part, str) and '"accessToken"' not in part]
    return " ".join(harmless) or type(failure).__name__


class _TokenSession(requests.Session):
    """Holds requests for tokens to the rules that hold for requests with them."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds = seconds

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        url = request.url or ""
        # Metadata servers speak plain HTTP, but only a POST carries a secret.
        if request.method == "POST" and not urls.is_private(url):
            raise CredentialsError(f"Credentials are not sent over plain HTTP to {url}.")
        if urls.is_loopback(url) or request.headers.get("Metadata-Flavor"):
            options["proxies"] = {}
        return super().send(request, **options | {"timeout": self._seconds})
