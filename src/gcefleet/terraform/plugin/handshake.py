"""How Terraform and a plugin find each other: environment variables one way, a line of output the other."""

import base64
from collections.abc import Mapping
from pathlib import Path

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
