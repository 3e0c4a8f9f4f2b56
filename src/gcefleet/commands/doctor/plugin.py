"""The installed plugin: its mirror, its record, and whether it starts."""

import base64
import os
import select
import socket
import ssl
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gcefleet.commands.doctor.finding import CACHE_WARNING, PATIENCE_SECONDS, Finding, Package, is_in_cache
from gcefleet.terraform.plugin import handshake

_SUBJECT = "Plugin"


def check_plugin(package: Package, mirror: Path) -> Iterator[Finding]:
    remedy = f"Run: {package.install_command(mirror)}"
    shim = mirror / package.shim_path
    content = _content(shim)
    if content is None:
        yield Finding("fault", _SUBJECT, f"gcefleet {package.version} is not installed in {mirror}.", remedy)
        return
    if content != package.shim:
        yield Finding("fault", _SUBJECT, f"{shim} has been changed, so lock files will refuse it.", remedy)
        return

    records = [(file, _content(file)) for file in (mirror / package.record_path, package.user_record)]
    targets = [(file, Path(os.fsdecode(text.partition(b"\n")[0]))) for file, text in records if text is not None]
    for index, (file, target) in enumerate(targets):
        if not (os.path.isfile(target) and os.access(target, os.X_OK)):
            text = f"{file} names {target}, which is gone."
            if index == 0:
                yield Finding("fault", _SUBJECT, text, remedy)
                return
            yield Finding("warning", _SUBJECT, f"{text} Copies of the mirror depend on it.", remedy)
    for file, target in targets[:1]:
        if package.plugin and os.path.realpath(target) != os.path.realpath(package.plugin):
            yield Finding("warning", _SUBJECT, f"{file} names {target}, which belongs to another gcefleet.", remedy)
        elif is_in_cache(target):
            yield Finding("warning", _SUBJECT, f"It is at {target}.", CACHE_WARNING)

    if failure := _handshake_failure(shim):
        remedy = f"Install the Python package again, then run: {package.install_command(mirror)}"
        yield Finding("fault", _SUBJECT, f"{shim} does not start: {failure}", remedy)
    else:
        yield Finding("ok", _SUBJECT, f"{package.version} in {mirror} starts and completes the handshake")


def _content(file: Path) -> bytes | None:
    with suppress(OSError):
        return file.read_bytes() if file.is_file() else None
    return None


def _handshake_failure(shim: Path) -> str | None:
    """Starts the plugin as Terraform does, and connects to it with mutual TLS."""
    own = handshake.new_key_pair()
    launch = {
        handshake.COOKIE_NAME: handshake.COOKIE,
        "PLUGIN_PROTOCOL_VERSIONS": handshake.PROTOCOL,
        "PLUGIN_CLIENT_CERT": ssl.DER_cert_to_PEM_cert(own.certificate),
    }
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(
                [shim], env=os.environ | launch, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
            )
        except OSError as failure:
            return f"{failure.strerror}."
        with process:
            try:
                assert process.stdout
                if not select.select([process.stdout], [], [], PATIENCE_SECONDS)[0]:
                    return f"it said nothing for {PATIENCE_SECONDS} seconds."
                line = os.read(process.stdout.fileno(), 8192).decode(errors="replace").strip()
                if not line.startswith(f"1|{handshake.PROTOCOL}|unix|"):
                    log.seek(0)
                    said = line or log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    return said[:300] or "it ended without a word."
                _connect(line, own, Path(scratch))
            except (OSError, ValueError) as failure:
                return f"the handshake failed ({failure})."
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                process.kill()
    return None


def _connect(announcement: str, own: handshake.KeyPair, scratch: Path) -> None:
    address, _, encoded = announcement.split("|")[3:6]
    context = handshake.mutual_context(ssl.PROTOCOL_TLS_CLIENT, own, base64.b64decode(encoded + "=="), scratch)
    with socket.socket(socket.AF_UNIX) as plain:
        plain.settimeout(PATIENCE_SECONDS)
        plain.connect(address)
        with context.wrap_socket(plain, server_hostname=handshake.HOST_NAME) as secure:
            if secure.selected_alpn_protocol() != "h2":
                raise ValueError("it does not offer HTTP/2")
