"""Mutual TLS as go-plugin does it: each side makes a throw-away certificate and trusts only the other's."""

import ssl
from pathlib import Path

from gcefleet.terraform.plugin.certificate import KeyPair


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
