"""Mutual TLS as go-plugin does it: each side makes a throw-away certificate and trusts only the other's."""

import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

HOST_NAME = "localhost"  # What go-plugin expects, even on a Unix socket.


class KeyPair(NamedTuple):
    certificate: bytes  # DER
    private_key: bytes  # PEM


def new_key_pair() -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, HOST_NAME)])
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST_NAME)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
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
