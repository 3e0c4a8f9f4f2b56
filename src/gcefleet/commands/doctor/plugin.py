"""Whether the plugin in a mirror starts, be it an archive or what `gcefleet install` wrote."""

import base64
import os
import select
import shlex
import socket
import ssl
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gcefleet import SOURCE, __version__
from gcefleet.commands.doctor.finding import PATIENCE_SECONDS, Finding
from gcefleet.commands.install import archive, mirror
from gcefleet.commands.install.archive import Archive
from gcefleet.terraform import UnreadableError
from gcefleet.terraform.plugin import handshake, key_pair


def has_shim(directory: Path, version: str) -> bool:
    """An unpacked archive has a file of the same name."""
    shim = directory / SOURCE / version / mirror.platforms()[0] / mirror.EXECUTABLE
    return os.path.lexists(shim) and not os.path.lexists(f"{shim}_v{version}")


def archive_in(directory: Path, version: str | None) -> Archive | None:
    """That of the pinned version, or else of this one, or else the newest. What `gcefleet install` wrote hides it."""
    archives = archive.in_mirror(directory)
    for each in (version or __version__, __version__, *reversed(archives)):
        if has_shim(directory, each):
            return None
        if each in archives:
            return archives[each]
    return None


def check_archive(packed: Archive) -> Iterator[Finding]:
    remedy = "Copy the archive there again. It needs Linux with glibc."
    try:
        with packed.unpacked() as executable:
            failure = _handshake_failure(executable)
    except UnreadableError as unreadable:
        yield Finding("fault", "Plugin", str(unreadable), remedy)
        return
    if failure:
        yield Finding("fault", "Plugin", f"{packed.path} does not start: {failure}", remedy)
    else:
        yield Finding("ok", "Plugin", f"{packed.path} starts and completes the handshake")


def check_plugin(directory: Path) -> Iterator[Finding]:
    is_default = os.path.realpath(directory) == str(mirror.default_directory().resolve())
    install = "gcefleet install" + ("" if is_default else f" --dir {shlex.quote(str(directory))}")
    remedy = f"Run: {install}"
    record, shim, *_ = mirror.files(directory)
    content = _content(shim)
    if content is None:
        yield Finding("fault", "Plugin", f"gcefleet {__version__} is not installed in {directory}.", remedy)
        return
    if content != mirror.shim():
        yield Finding("fault", "Plugin", f"{shim} has been changed, so lock files will refuse it.", remedy)
        return

    records = [(file, _content(file)) for file in (record, mirror.user_record())]
    targets = [(file, Path(os.fsdecode(text.partition(b"\n")[0]))) for file, text in records if text is not None]
    for index, (file, target) in enumerate(targets):
        if not (os.path.isfile(target) and os.access(target, os.X_OK)):
            text = f"{file} names {target}, which is gone."
            if index == 0:
                yield Finding("fault", "Plugin", text, remedy)
                return
            yield Finding("warning", "Plugin", f"{text} Copies of the mirror depend on it.", remedy)
    own = None
    with suppress(mirror.InstallError):
        own = mirror.find_plugin()
    for file, target in targets[:1]:
        if own and os.path.realpath(target) != os.path.realpath(own):
            yield Finding("warning", "Plugin", f"{file} names {target}, which belongs to another gcefleet.", remedy)
        elif mirror.is_in_cache(target):
            yield Finding("warning", "Plugin", f"It is at {target}.", mirror.CACHE_WARNING)

    if failure := _handshake_failure(shim):
        remedy = f"Install the Python package again, then run: {install}"
        yield Finding("fault", "Plugin", f"{shim} does not start: {failure}", remedy)
    else:
        yield Finding("ok", "Plugin", f"{__version__} in {directory} starts and completes the handshake")


def _content(file: Path) -> bytes | None:
    with suppress(OSError):
        return file.read_bytes() if file.is_file() else None
    return None


def _handshake_failure(shim: Path) -> str | None:
    """Starts the plugin as Terraform does, and connects to it with mutual TLS."""
    own = key_pair.new_key_pair()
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


def _connect(announcement: str, own: key_pair.KeyPair, scratch: Path) -> None:
    address, _, encoded = announcement.split("|")[3:6]
    context = handshake.mutual_context(ssl.PROTOCOL_TLS_CLIENT, own, base64.b64decode(encoded + "=="), scratch)
    with socket.socket(socket.AF_UNIX) as plain:
        plain.settimeout(PATIENCE_SECONDS)
        plain.connect(address)
        with context.wrap_socket(plain, server_hostname=key_pair.HOST_NAME) as secure:
            if secure.selected_alpn_protocol() != "h2":
                raise ValueError("it does not offer HTTP/2")
