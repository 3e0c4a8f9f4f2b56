"""Google's token servers and API on loopback: in plain HTTP, in TLS, and behind a proxy that dials nobody."""

import datetime
import ipaddress
import json
import ssl
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.serving import on_loopback

ENDPOINT = "https://compute.cloud.invalid/compute/v1/"
NAMES = ("*.cloud.invalid", "*.googleapis.com")
NETWORK = {"name": "n", "id": "1", "selfLink": f"{ENDPOINT}projects/p/global/networks/n"}


class Asked(NamedTuple):
    kind: str
    path: str
    headers: dict  # With names in lower case.
    fields: dict  # From the query, the form or the JSON.

    @property
    def token(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ")


class Google:
    """Each token is named for who gave it, and numbered."""

    def __init__(self):
        self.seen = []
        self.revoked = set()
        self.scripted = {}  # By kind, answers to give first.
        self.seconds = 3600
        self.universe = ""

    def asked(self, kind):
        return [each for each in self.seen if each.kind == kind]

    def tokens_used(self):
        return [each.token for each in self.asked("api")]

    def answer(self, asked):
        self.seen.append(asked)
        if self.scripted.get(asked.kind):
            return self.scripted[asked.kind].pop(0)
        token = f"{asked.kind}-token-{len(self.asked(asked.kind))}"
        match asked.kind:
            case "api" if asked.token in self.revoked:
                return 401, {"error": {"code": 401, "message": "Invalid Credentials"}}
            case "api":
                return 200, NETWORK
            case "iam":
                return 200, {"accessToken": token, "expireTime": "2099-01-01T00:00:00Z"}
            case "oauth" | "sts" | "metadata":
                return 200, {"access_token": token, "expires_in": self.seconds, "token_type": "Bearer"}
            case "universe" if self.universe:
                return 200, self.universe
        return 404, {"error": {"code": 404, "message": "Not here."}}


_KINDS = {
    "/compute/": "api",
    ":generateAccessToken": "iam",
    "/service-accounts/default/token": "metadata",
    "/universe/": "universe",
    "/v1/token": "sts",
    "/token": "oauth",
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_CONNECT(self):
        self.server.google.seen.append(Asked("proxy", self.path, self._headers(), {}))
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with suppress(OSError), self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            _Handler(inner, self.client_address, self.server)

    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        fields = json.loads(body) if body.startswith("{") else dict(parse_qsl(body or url.query))
        kind = next((kind for part, kind in _KINDS.items() if part in url.path), "other")
        status, content, *headers = self.server.google.answer(Asked(kind, url.path, self._headers(), fields))
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for name, value in [("Content-Type", "application/json"), ("Content-Length", len(data)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass

    def _headers(self):
        return {name.lower(): value for name, value in self.headers.items()}


def serving(google, tls, *, secure=False):
    return on_loopback(_Handler, tls if secure else None, google=google, tls=tls)


def make_authority(folder):
    """Writes ca.pem, and returns the TLS context of a server that it vouches for."""
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)

    def certificate(name, own_key, extension):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in ("authority", name))
        builder = x509.CertificateBuilder(
            issuer, subject, own_key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        return builder.add_extension(extension, critical=False).sign(ca_key, hashes.SHA256()).public_bytes(Encoding.PEM)

    names = x509.SubjectAlternativeName([*map(x509.DNSName, NAMES), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    (folder / "ca.pem").write_bytes(certificate("authority", ca_key, x509.BasicConstraints(True, None)))
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "server.pem").write_bytes(certificate("server", key, names) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    return context
