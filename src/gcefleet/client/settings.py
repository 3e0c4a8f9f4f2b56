"""How to reach Compute Engine, and as whom."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    endpoint: str | None = None
    credentials: str | None = field(default=None, repr=False)  # A path, or the JSON itself.
    access_token: str | None = field(default=None, repr=False)  # Wins over credentials.
    impersonate_service_account: str | None = None
    impersonate_delegates: Sequence[str] = ()
    scopes: Sequence[str] = ()
    billing_project: str | None = None
    user_project_override: bool = False
    request_timeout: float = 120
    request_reason: str | None = None
    universe_domain: str | None = None
    user_agent: str = "gcefleet"
