"""How Terraform and a plugin find and trust each other.

Environment variables go one way, and a line of output the other. Each side makes a throw-away certificate, and trusts
only the other's.
"""

import base64
import ssl
from collections.abc import Mapping
from pathlib import Path

from gcefleet.terraform.plugin.key_pair import KeyPair

# Not a secret: it only tells a plugin that Terraform, and not a person, has started it.
COOKIE_NAME = "TF_PLUGIN_MAGIC_COOKIE"
COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
PROTOCOL = "5"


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
