"""How Terraform and a plugin find and trust each other.

Environment variables go one way, and a line of output the other. Each side makes a throw-away certificate, and trusts
only the other's.
"""

import base64
import ssl
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

# Not a secret: it only tells a plugin that Terraform, and not a person, has started it.
COOKIE_NAME = "TF_PLUGIN_MAGIC_COOKIE"
COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
PROTOCOL = "5"

HOST_NAME = "localhost"  # What go-plugin expects, even on a Unix socket.


def refusal(environment: Mapping[str, str]) -> str | None:
    """Why the plugin cannot serve whoever started it, or None if it can."""
    if environment.get(COOKIE_NAME) != COOKIE:
        return "This is a plugin that Terraform and OpenTofu start themselves. Run `gcefleet install` to set it up."
    offered = environment.get("PLUGIN_PROTOCOL_VERSIONS", PROTOCOL)
    if PROTOCOL not in offered.split(","):
        return f"This plugin speaks protocol {PROTOCOL}, but the program that started it offers only {offered}."
    return None


def announcement(socket: Path, certificate: bytes) -> str:
    unpadded = base64.b64encode(certificate).decode().rstrip("=")
    return f"1|{PROTOCOL}|unix|{socket}|grpc|{unpadded}"


class KeyPair(NamedTuple):
    certificate: bytes  # DER
    private_key: bytes  # PEM


def new_key_pair() -> KeyPair:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.fromtimestamp(time.time(), UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, HOST_NAME)])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST_NAME)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)  # It is its own authority.
        .sign(key, hashes.SHA256())
    )
    private_key = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return KeyPair(certificate.public_bytes(Encoding.DER), private_key)


def mutual_context(side: ssl._SSLMethod, own: KeyPair, peer_certificate: str | bytes, scratch: Path) -> ssl.SSLContext:
    """The peer's certificate is PEM text or DER bytes. `scratch` is a folder that only this user can read."""
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_alpn_protocols(["h2"])
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=peer_certificate)

    key_file = scratch / "key.pem"  # The ssl module loads keys from files only.
    try:
        key_file.write_bytes(ssl.DER_cert_to_PEM_cert(own.certificate).encode() + own.private_key)
        context.load_cert_chain(key_file)
    finally:
        key_file.unlink(missing_ok=True)
    return context
