"""One HTTP exchange. This is the module that imports aiohttp, so it is itself imported on first use."""

import io
import os
import ssl
from collections.abc import Mapping
from typing import NamedTuple

from yarl import URL

from gcefleet.client import network
from gcefleet.client.errors import TransportError

# On import, aiohttp loads the system's certificates twice, for contexts that we never use. That is half of its time.
try:
    ssl.SSLContext.set_default_verify_paths = lambda self: None  # type: ignore[method-assign]
    import aiohttp
finally:
    del ssl.SSLContext.set_default_verify_paths  # The method is inherited, so this brings it back.

CONNECT_SECONDS = 10


class Reply(NamedTuple):
    status: int
    content_type: str
    body: bytes
    retry_after: str = ""


class Transport:
    def __init__(self, endpoint: str) -> None:
        self._origin = URL(endpoint).origin()
        self._proxy = network.proxy_for(endpoint)  # aiohttp would proxy loopback too, and read .netrc.
        # No limit on connections, since each wait for an operation holds one for up to two minutes.
        uses_tls = self._origin.scheme == "https" or self._proxy
        connector = aiohttp.TCPConnector(limit=0, ssl=network.tls_context() if uses_tls else True)
        self._session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        self._session._retry_connection = False  # Or aiohttp would repeat a dropped DELETE or PUT on its own.

    async def send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, seconds: float
    ) -> Reply:
        try:
            async with self._session.request(
                method,
                URL(url, encoded=True),
                headers=headers,
                data=body and io.BytesIO(body),  # aiohttp objects to large bytes.
                proxy=self._proxy,
                allow_redirects=False,  # The token is for this endpoint alone.
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=CONNECT_SECONDS),
            ) as response:
                retry_after = response.headers.get("Retry-After", "")
                return Reply(response.status, response.content_type, await response.read(), retry_after)
        except (aiohttp.ClientError, OSError) as failure:
            # Unchained, because aiohttp's exceptions carry the request's headers and the proxy's password.
            raise self._explain(failure, seconds) from None

    async def close(self) -> None:
        await self._session.close()

    def _explain(self, failure: Exception, seconds: float) -> TransportError:
        if obstacle := _obstacle(failure):
            route = f"{self._origin} through the proxy" if self._proxy else self._origin
            return TransportError(f"Cannot connect to {route}: {obstacle}.", "unreachable")
        if isinstance(failure, TimeoutError):
            return TransportError(f"{self._origin} did not answer within {seconds:g} seconds.")
        if isinstance(failure, aiohttp.ClientResponseError):
            return TransportError(f"{self._origin} did not answer in HTTP.")
        return TransportError(f"The connection to {self._origin} was lost before the answer was complete.")


def _obstacle(failure: Exception) -> str | None:
    """What kept the request from being sent, if anything did."""
    match failure:
        case aiohttp.ClientConnectorCertificateError():
            return f"its certificate is not trusted ({failure.certificate_error}). {network.TRUST_ADVICE.rstrip('.')}"
        case aiohttp.ClientSSLError():
            return f"the TLS handshake failed ({failure.os_error})"
        case aiohttp.ClientConnectorDNSError():
            return f"the name {failure.host} does not resolve"
        case aiohttp.ClientConnectorError():
            return os.strerror(failure.errno).lower() if failure.errno else "the connection failed"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered HTTP {failure.status}"
        case aiohttp.ConnectionTimeoutError():
            return f"no connection within {CONNECT_SECONDS} seconds"
        case aiohttp.InvalidURL():
            return "the address is not a valid URL"
    return None
