"""Decides whether a request needs a token, and keeps one fresh."""

import asyncio
import re
from typing import TYPE_CHECKING

from gcefleet.client import urls
from gcefleet.client.errors import CredentialsError
from gcefleet.client.settings import Settings

if TYPE_CHECKING:
    from google.auth.credentials import Credentials


class Authorizer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._credentials: Credentials | None = None
        self._refreshing = asyncio.Lock()

    async def headers(self, endpoint: str) -> dict[str, str]:
        settings = self._settings
        if not urls.is_private(endpoint):
            raise CredentialsError(
                f"Credentials are not sent over plain HTTP to {endpoint}. Use https, or a loopback address."
            )
        if not settings.impersonate_service_account:
            if settings.access_token:
                return _bearer(settings.access_token)
            if not settings.credentials and urls.is_loopback(endpoint):
                return {}  # An emulator has no business with the user's real credentials.
        credentials = await self._fresh_credentials()
        quota_project = credentials.quota_project_id
        return _bearer(credentials.token or "") | ({"X-Goog-User-Project": quota_project} if quota_project else {})

    async def _fresh_credentials(self) -> "Credentials":
        async with self._refreshing:
            if self._credentials is None or not self._credentials.valid:
                self._credentials = await asyncio.to_thread(self._refresh)
            return self._credentials

    def _refresh(self) -> "Credentials":
        from gcefleet.client import credentials  # google-auth is slow to import, and often not needed.

        return credentials.refresh(self._credentials or credentials.load(self._settings), self._settings)


def _bearer(token: str) -> dict[str, str]:
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise CredentialsError("The access token is not valid: it must be one word of printable ASCII.")
    return {"Authorization": f"Bearer {token}"}
