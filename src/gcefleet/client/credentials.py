"""Credentials through google-auth. Everything here blocks, so it runs in a thread."""

import datetime
import json
import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import google.auth
import google.oauth2.credentials
import requests
from google.auth import exceptions, identity_pool, impersonated_credentials
from google.auth.compute_engine import _metadata
from google.auth.credentials import Credentials
from google.auth.transport.requests import Request
from requests.adapters import HTTPAdapter

from gcefleet.client import authorizer, network, retry, urls
from gcefleet.client.errors import CredentialsError, TransportError
from gcefleet.client.settings import DEFAULT_UNIVERSE, ExternalIdentity, Settings
from gcefleet.client.traffic_log import HIDDEN

CLOUD_PLATFORM = "https://www.googleapis.com/auth/cloud-platform"
DEFAULT_SCOPES = (CLOUD_PLATFORM, "https://www.googleapis.com/auth/userinfo.email")

USUAL_HOST = "169.254.169.254"

_SECRET_FIELDS = ("assertion", "subject_token", "refresh_token", "client_secret")

log = logging.getLogger(__name__)


def load(settings: Settings) -> Credentials:
    scopes = list(settings.scopes or DEFAULT_SCOPES)
    if settings.external_identity:  # It names its own account, and the official provider impersonates no other.
        return _federated(settings.external_identity, settings, scopes)
    if not settings.impersonate_service_account:
        return _own_credentials(settings, scopes)
    url = _impersonation_url(settings, settings.impersonate_service_account)
    return _impersonating(_own_credentials(settings, [CLOUD_PLATFORM]), url, settings.impersonate_delegates, scopes)


def refresh(credentials: Credentials, settings: Settings) -> Credentials:
    with _asking(settings) as request:
        credentials.refresh(request)
    return credentials


@contextmanager
def _asking(settings: Settings) -> Iterator[Request]:
    with TokenSession(settings.request_timeout) as session:
        try:
            yield Request(session)
        except exceptions.GoogleAuthError as failure:
            message = f"Cannot get an access token: {_words(failure)}"
            for secret in sorted(session.secrets_sent, key=len, reverse=True):
                message = message.replace(secret, HIDDEN)
            if "CERTIFICATE_VERIFY_FAILED" in message:
                raise CredentialsError(f"{message}\n{network.TRUST_ADVICE}") from None
            busy = session.last_status == 429 or retry.is_server_fault(session.last_status)
            if isinstance(failure, exceptions.TransportError) or failure.retryable or busy:
                raise TransportError(message, "unreachable") from None
            raise CredentialsError(message) from None
        except OSError as failure:
            raise CredentialsError(f"Cannot get an access token: {failure.strerror} ({failure.filename}).") from None
        except (AttributeError, KeyError, TypeError, ValueError):
            raise CredentialsError("Cannot get an access token: the token server's answer makes no sense.") from None


def _own_credentials(settings: Settings, scopes: list[str]) -> Credentials:
    if settings.access_token:
        token = authorizer.read_token(settings.access_token)
        return google.oauth2.credentials.Credentials(token, universe_domain=settings.universe)
    given = settings.credentials
    info = authorizer.read_credentials(given) if given else authorizer.read_default_credentials()
    if info is None:
        found = _of_this_machine(settings, scopes)
        _check_universe(found.universe_domain, settings)
        return found
    _check_universe(info.get("universe_domain") or DEFAULT_UNIVERSE, settings)
    try:
        return _from_info(info, scopes)
    except KeyError as failure:
        raise CredentialsError(f"The credentials are not valid: they lack {failure}.") from None
    except (exceptions.GoogleAuthError, AttributeError, TypeError, ValueError) as failure:
        raise CredentialsError(f"The credentials are not valid: {_words(failure)}") from None


def _of_this_machine(settings: Settings, scopes: list[str]) -> Credentials:
    with _asking(settings) as request:
        if host := find_host(request):
            return MetadataCredentials(host, scopes, request)
    raise CredentialsError(f"No credentials were found. {authorizer.LOGIN_ADVICE}")


def _from_info(info: dict[str, Any], scopes: list[str]) -> Credentials:
    # For this type and for users, google-auth ignores the addresses in the file, which the official provider obeys.
    if info.get("type") == "impersonated_service_account":
        source = _from_info(info["source_credentials"], [CLOUD_PLATFORM])
        return _impersonating(source, info["service_account_impersonation_url"], info.get("delegates") or (), scopes)
    if info.get("type") == "service_account":
        info = {"token_uri": "https://oauth2.googleapis.com/token"} | info
    with warnings.catch_warnings():
        # It is deprecated for credentials from strangers. These are the user's own, and of any kind.
        warnings.simplefilter("ignore", DeprecationWarning)
        found, _ = google.auth.load_credentials_from_dict(info)
    if info["type"] == "authorized_user" and info.get("token_uri"):
        found = found.with_token_uri(info["token_uri"])
    # Scoped only now: given scopes, the loaders ask another API for a project id, which we do not need.
    scoped: Credentials = google.auth.credentials.with_scopes_if_required(found, scopes)
    return scoped


def _federated(identity: ExternalIdentity, settings: Settings, scopes: list[str]) -> Credentials:
    exchanged = identity_pool.Credentials(
        audience=identity.audience,
        subject_token_type="urn:ietf:params:oauth:token-type:jwt",
        token_url=f"{urls.service_endpoint(settings, 'sts')}token",
        subject_token_supplier=_Supplier(identity.token),
        scopes=[CLOUD_PLATFORM],
        universe_domain=settings.universe,
    )
    return _impersonating(exchanged, _impersonation_url(settings, identity.service_account), (), scopes)


class _Supplier(identity_pool.SubjectTokenSupplier):
    def __init__(self, token: str) -> None:
        self._token = token

    def get_subject_token(self, context: object, request: object) -> str:
        return self._token


def _impersonating(source: Credentials, url: str, delegates: Sequence[str], scopes: list[str]) -> Credentials:
    found = impersonated_credentials.Credentials(
        source_credentials=source,
        target_principal=url.rpartition("/")[2].removesuffix(":generateAccessToken"),
        target_scopes=scopes,
        delegates=[_account_name(delegate) for delegate in delegates],
        iam_endpoint_override=url,
    )
    # google-auth narrows the source to the IAM scope. The official provider asks for cloud-platform.
    found._source_credentials = source
    return found


def _impersonation_url(settings: Settings, account: str) -> str:
    email = quote(account.removeprefix("projects/-/serviceAccounts/"), safe="@")
    return f"{urls.service_endpoint(settings, 'iamcredentials')}{_account_name(email)}:generateAccessToken"


def _account_name(email: str) -> str:
    return email if email.startswith("projects/") else f"projects/-/serviceAccounts/{email}"


def _check_universe(found: object, settings: Settings) -> None:
    if found != settings.universe:
        configured = repr(settings.universe_domain) if settings.universe_domain else "not set"
        raise CredentialsError(
            f"Universe domain mismatch: the credentials belong to {found!r}, but universe_domain is {configured}."
        )


def _words(failure: Exception) -> str:
    """The text in a failure. Its other arguments are whole responses and keys."""
    parts = [_words(part) if isinstance(part, Exception) else part for part in failure.args]
    harmless = [part for part in parts if isinstance(part, str) and '"accessToken"' not in part]
    return " ".join(harmless) or type(failure).__name__


def find_host(request: Request) -> str | None:
    if os.environ.get("NO_GCE_CHECK", "").lower() == "true":
        return None
    if host := os.environ.get("GCE_METADATA_HOST"):
        return host
    return (os.environ.get("GCE_METADATA_IP") or USUAL_HOST) if _metadata.is_on_gce(request) else None


class MetadataCredentials(Credentials):
    """google-auth's own class fixes the server's address on import, and asks for the universe outside our session."""

    def __init__(self, host: str, scopes: Sequence[str], request: Request) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._root = f"http://{host}/computeMetadata/v1/"
        self._query = urlencode({"scopes": ",".join(scopes)})
        answer = self._get(request, "universe/universe-domain")
        self._universe_domain = (answer.data.decode().strip() if answer.status == 200 else "") or DEFAULT_UNIVERSE

    def refresh(self, request: Request) -> None:
        answer = self._get(request, f"instance/service-accounts/default/token?{self._query}")
        if answer.status != 200:
            raise exceptions.RefreshError(
                f"the metadata server answered HTTP {answer.status}. Does this machine have a service account?"
            )
        granted = json.loads(answer.data)
        now = datetime.datetime.now(datetime.UTC).replace(tzinfo=None)
        self.token, self.expiry = granted["access_token"], now + datetime.timedelta(seconds=granted["expires_in"])

    def _get(self, request: Request, path: str) -> Any:
        answer = request(self._root + path, headers={"Metadata-Flavor": "Google"})
        if answer.status >= 500:
            raise exceptions.TransportError(f"the metadata server answered HTTP {answer.status}.")
        return answer


class TokenSession(requests.Session):
    """Asks for tokens under the rules that hold for calls to the API."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.trust_env = False  # Or a password in .netrc would take the place of the token.
        self.mount("https://", _Trusting())
        self.last_status = 0
        self.secrets_sent: set[str] = set()
        self._seconds = seconds

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        url = request.url or ""
        parts = urlsplit(url)
        shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        authorization = request.headers.get("Authorization", "")
        # Metadata servers speak plain HTTP, but are told no secret.
        if (request.method == "POST" or authorization) and not urls.is_private(url):
            raise CredentialsError(f"Credentials are not sent over plain HTTP to {shown}.")
        form = request.body.decode(errors="replace") if isinstance(request.body, bytes) else str(request.body)
        self.secrets_sent.update(value for name, value in parse_qsl(form) if name in _SECRET_FIELDS)
        self.secrets_sent.update(str(authorization).split()[1:])

        proxy = network.proxy_for(url)
        asked = options.get("timeout")
        seconds = min(asked, self._seconds) if isinstance(asked, int | float) else self._seconds
        self.last_status = 0
        response = super().send(request, **options | {"timeout": seconds, "proxies": {"https": proxy} if proxy else {}})
        self.last_status = response.status_code
        log.debug("Token request %s %s: HTTP %d", request.method, shown, response.status_code)
        if response.is_redirect:
            raise CredentialsError(f"Cannot get an access token: {shown} redirects, and credentials do not follow.")
        return response

    def get_redirect_target(self, resp: requests.Response) -> None:
        return None


class _Trusting(HTTPAdapter):
    def build_connection_pool_key_attributes(self, *args: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **options)
        return host, {**pool, "ssl_context": network.tls_context()}

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        own = {"proxy_ssl_context": network.tls_context()} if proxy.startswith("https:") else {}
        return super().proxy_manager_for(proxy, **options | own)

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        super().cert_verify(conn, url, verify, cert)
        conn.ca_certs = None  # Or requests would add its own authorities.
