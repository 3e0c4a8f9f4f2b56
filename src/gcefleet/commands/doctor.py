"""gcefleet doctor: what stands between this machine and a working plan."""

import asyncio
import base64
import hashlib
import os
import re
import select
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from gcefleet import SOURCE, __version__
from gcefleet.client import urls
from gcefleet.client.authorizer import Authorizer
from gcefleet.client.errors import ClientError
from gcefleet.client.settings import Settings
from gcefleet.commands.install import archive, mirror
from gcefleet.commands.install.archive import Archive
from gcefleet.commands.install.receipt import Receipt
from gcefleet.provider.config import ProviderConfig, client_settings, with_environment
from gcefleet.terraform import UnreadableError, cli_config, hcl, lock_file
from gcefleet.terraform.directory import WorkingDirectory
from gcefleet.terraform.plugin import handshake, key_pair
from gcefleet.terraform.values import DiagnosticError

PATIENCE_SECONDS = 60  # For a program on this machine, which may be busy.
OLDEST = (1, 11)

_NAMES = {"terraform": "Terraform", "tofu": "OpenTofu"}
_LOCK = "Lock file"
_UPGRADE = "Put terraform or tofu, 1.11 or later, on PATH."
_VARIABLES = ("GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON")
_DEFAULT_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
_LOG_IN = "Run `gcloud auth application-default login`, or set GOOGLE_CREDENTIALS to a key file."
_OWN_BLOCK = "If your provider block has credentials of its own, pass --offline: doctor does not read them."


class Finding(NamedTuple):
    level: Literal["ok", "warning", "fault"]
    subject: str
    text: str
    remedy: str = ""


def examine(directory: Path | None, token_seconds: int | None) -> Iterator[Finding]:
    """In the order in which a plan would meet the faults. Without `token_seconds`, nothing leaves this machine."""
    found = {name: path for program, name in _NAMES.items() if (path := shutil.which(program))}
    if not found:
        yield Finding("fault", "CLI", "Neither terraform nor tofu is on PATH.", _UPGRADE)
    pin = None
    with suppress(UnreadableError):  # The check of the lock file reports it.
        pin = _pin()
    default = [_installed() or mirror.default_directory().resolve()]
    is_from_registry = bool(pin and pin.source != SOURCE)
    routes: list[list[Path]] = []  # The mirrors of each CLI, in order. One that asks a server has none.
    for name, path in found.items():
        yield from check_program(name, path)
        if not (directory or is_from_registry):  # -plugin-dir overrides the configuration's ways of installing.
            mirrors = yield from check_configuration(name)
            routes.append([] if mirrors is None else mirrors or default)
    routes = [[]] if is_from_registry else routes or [[directory] if directory else default]
    for each in dict.fromkeys(folder for route in routes for folder in route):
        packed = _archive_in(each, pin.version if pin else None)
        yield from check_archive(packed) if packed else check_plugin(each)
    yield from check_lock_file(routes)
    yield check_credentials(token_seconds)


def check_program(name: str, path: str) -> Iterator[Finding]:
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("TF_LOG", "TF_CLI_ARGS"))}
    try:
        done = subprocess.run(
            [path, "version"],
            env=environment | {"CHECKPOINT_DISABLE": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as failure:
        yield Finding("fault", name, f"{path} does not run: {getattr(failure, 'strerror', 'it hangs')}.", _UPGRADE)
        return
    found = re.search(r"^(?:Terraform|OpenTofu) v((\d+)\.(\d+)\S*)", done.stdout, re.MULTILINE)
    if not found:
        yield Finding("fault", name, f"`{path} version` names no version.", _UPGRADE)
    elif (int(found[2]), int(found[3])) < OLDEST:
        yield Finding("fault", name, f"{found[1]} at {path} is too old.", _UPGRADE)
    else:
        yield Finding("ok", name, f"{found[1]} at {path}")
    if re.search(r"problems with the CLI configuration.*Error:", done.stderr, re.DOTALL):  # It may quote a token.
        remedy = f"`{path} version` says where. Save the file as UTF-8 without a BOM."
        yield Finding("fault", f"{name} configuration", f"{name} finds errors in it.", remedy)


def check_configuration(name: str) -> Generator[Finding, None, list[Path] | None]:
    """Returns the mirrors that this CLI takes the provider from, or None if it asks a network mirror."""
    subject, tofu = f"{name} configuration", name == "OpenTofu"
    explicit: list[tuple[Path, list[hcl.Item]]] = []
    for path in cli_config.files(os.environ, tofu=tofu):
        if not os.path.lexists(path):
            yield Finding("warning", subject, f"{path} does not exist.", "Create it, or unset TF_CLI_CONFIG_FILE.")
        elif str(path) != os.devnull:
            try:
                _require_file(path)
                explicit += [(path, each.body) for each in hcl.blocks(hcl.read_settings(path), cli_config.INSTALLATION)]
            except UnreadableError as failure:
                yield Finding("fault", subject, str(failure), "Mend the file, or move it away.")
                return []

    file, methods = explicit[0] if explicit else (None, [])
    if folder := cli_config.dev_overrides(methods, tofu=tofu).get(SOURCE):
        text = f"dev_overrides in {file} takes the provider from {folder}, whatever is installed or locked"
        if any(folder.glob(f"{mirror.EXECUTABLE}*")):
            yield Finding("warning", subject, f"{text}.", "Remove that line unless you mean it.")
        else:
            yield Finding("fault", subject, f"{text}, and it is not there.", "Remove that line.")

    serving = [each for each in methods if cli_config.serves(each, SOURCE)]
    named = [Path(text) for each in hcl.blocks(serving, "filesystem_mirror") for text in hcl.strings(each.body, "path")]
    searched = named if file else cli_config.implied_mirrors(os.environ, Path.cwd(), tofu=tofu)
    used, installed = list(filter(_has_provider, searched)), _installed()
    is_remote = not used and bool(hcl.blocks(serving, "network_mirror"))

    if not (used or is_remote) and (installed or (file and not searched)):
        wanted = installed or mirror.default_directory().resolve()
        advice = mirror.cli_configuration(wanted)
        if file:
            text = f"The provider_installation block in {file} hides {wanted}."
            yield Finding("fault", subject, text, f"Add this filesystem_mirror and this exclude to it:\n{advice}")
        else:
            remedy = f"If you pass -plugin-dir, give doctor --dir. Or put this in the CLI configuration:\n{advice}"
            yield Finding("fault", subject, f"{name} does not look in {wanted}.", remedy)
    elif hcl.blocks(serving, "direct"):
        text = f"The direct block in {file} makes init ask a registry at terraform.local, and there is none."
        yield Finding("fault", subject, text, f'Add to it: exclude = ["{SOURCE}"]')
    elif used:
        yield Finding("ok", subject, f"init looks in {used[0]}" + (f", as {file} says" if file else ""))
    elif is_remote:
        text = f"init asks the network_mirror in {file}"  # Its address may hold a password.
        if installed:
            remedy = f"If that mirror lacks gcefleet, add this to the block:\n{mirror.cli_configuration(installed)}"
            yield Finding("warning", subject, f"{text}, and does not look in {installed}.", remedy)
        else:
            yield Finding("ok", subject, f"{text}; whether that has gcefleet was not tried")
    return None if is_remote else used or (searched[:1] if file and not installed else [])


def _require_file(path: Path) -> None:
    """A pipe would keep us waiting."""
    if not os.path.isfile(path):
        raise UnreadableError(f"{path} is not a file.")


def _has_provider(directory: Path) -> bool:
    return os.path.isdir(directory / SOURCE)


def _installed() -> Path | None:
    known = [mirror.default_directory().resolve()]
    with suppress(mirror.InstallError):
        known += Receipt.read().mirrors
    return next(filter(_has_provider, known), None)


def _has_shim(directory: Path, version: str) -> bool:
    return os.path.lexists(directory / SOURCE / version / mirror.platforms()[0] / mirror.EXECUTABLE)


def _archive_in(directory: Path, version: str | None) -> Archive | None:
    """The one that init takes, which it does only if `gcefleet install` has not put that version there too."""
    if _has_shim(directory, version or __version__):
        return None
    archives = archive.in_mirror(directory)
    return archives.get(version or __version__) or (None if version else next(reversed(archives.values()), None))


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


def _pin() -> lock_file.Pin | None:
    """A registry serves the archive under an address of its own, which ends like ours."""
    if not os.path.lexists(lock_file.NAME):
        return None
    _require_file(Path(lock_file.NAME))
    pins = lock_file.pins(Path())
    return pins.get(SOURCE) or next((pin for pin in pins.values() if pin.source.endswith("/gcefleet")), None)


def check_lock_file(routes: Sequence[Sequence[Path]]) -> Iterator[Finding]:
    if not os.path.lexists(lock_file.NAME):
        return
    try:
        pin = _pin()
    except UnreadableError as failure:
        yield Finding("fault", _LOCK, str(failure), "Restore it from version control, or delete it and run init.")
        return
    if not pin:
        yield Finding("ok", _LOCK, f"{lock_file.NAME} does not name gcefleet")
        return
    with suppress(UnreadableError):  # The check of the archive reports it.
        yield from dict.fromkeys(_check_pin(pin, route) if route else _check_fetched(pin) for route in routes)


def _check_pin(pin: lock_file.Pin, mirrors: Sequence[Path]) -> Finding:
    """Against the first mirror that has the version, since init looks no further."""
    name, version = lock_file.NAME, pin.version
    relock = f"Delete the block for {SOURCE} from it, and run init."  # `init -upgrade` would move the others too.
    archives = {each: found for each in mirrors if (found := archive.in_mirror(each).get(version))}
    first = next((each for each in mirrors if each in archives or _has_shim(each, version)), None)
    packed = first and _archive_in(first, version)
    if not packed and version != __version__:
        text = f"{name} pins gcefleet {version}, and this is {__version__}."
        return Finding("warning" if first else "fault", _LOCK, text, f"{relock} Or install that version.")
    shim = {mirror.EXECUTABLE: hashlib.sha256(mirror.shim()).hexdigest()}
    if packed.is_admitted(pin) if packed else pin.admits(shim):
        return Finding("ok", _LOCK, f"{name} matches {'the archive of ' if packed else ''}gcefleet {version}")
    if packed:
        remedy = f"Get the archive that it pins. If you trust this one, or move from `gcefleet install`:\n{relock}"
        return Finding("fault", _LOCK, f"No checksum in {name} is that of {packed.path}.", remedy)
    if hidden := next((each for each in archives.values() if each.is_admitted(pin)), None):
        text = f"{name} pins {hidden.path}, but init first finds what `gcefleet install` put in {first}."
        return Finding("fault", _LOCK, text, f"Run: gcefleet uninstall --dir {shlex.quote(str(first))}")
    if (fetched := _fetched(pin)) and fetched.is_admitted(pin):
        text = f"{name} matches {fetched.path}, but a new init may take what `gcefleet install` wrote, and refuse it."
        return Finding("warning", _LOCK, text, "Run `gcefleet uninstall`, and name the archive's mirror.")
    remedy = f"If it pins an archive, run `gcefleet uninstall` and name that archive's mirror. Otherwise:\n{relock}"
    return Finding("fault", _LOCK, f"No checksum in {name} is that of gcefleet {version}.", remedy)


def _check_fetched(pin: lock_file.Pin) -> Finding:
    """No server is asked, so there is only the copy that init made."""
    name, fetched = lock_file.NAME, _fetched(pin)
    if not fetched:
        return Finding("ok", _LOCK, f"{name} pins {pin.source} {pin.version}, which init has yet to fetch")
    if not fetched.is_admitted(pin):
        return Finding("fault", _LOCK, f"No checksum in {name} is that of {fetched.path}.", "Run init again.")
    return Finding("ok", _LOCK, f"{name} matches {fetched.path}")


def _fetched(pin: lock_file.Pin) -> Archive | None:
    folder = WorkingDirectory().data / "providers" / pin.source / pin.version / mirror.platforms()[0]
    return Archive(folder, pin.version) if os.path.isdir(folder) else None


def check_credentials(token_seconds: int | None) -> Finding:
    """Those that a provider block without any would use."""
    subject = "Credentials"
    try:
        settings = _settings()
        endpoint = urls.endpoint(settings, "v1")
    except (ClientError, DiagnosticError) as failure:
        return Finding("fault", subject, str(failure), "Mend or unset the variable that sets it.")
    if not urls.is_private(endpoint):
        text = f"They are not sent over plain HTTP to {endpoint}."
        return Finding("fault", subject, text, "Set GOOGLE_COMPUTE_CUSTOM_ENDPOINT to https, or a loopback address.")
    given = settings.access_token or settings.credentials
    if urls.is_loopback(endpoint) and not (given or settings.impersonate_service_account):
        return Finding("ok", subject, f"none are needed or searched for, since {endpoint} is on loopback")

    source, remedy = _source()
    text = source or "no variable or file is set, which leaves a VM's metadata server"
    if settings.impersonate_service_account:
        text += f", acting as {settings.impersonate_service_account}"
        remedy += "\nThat identity needs roles/iam.serviceAccountTokenCreator on the account that it acts as."
    as_given = settings.access_token and not settings.impersonate_service_account
    if token_seconds is None and not source:
        return Finding("warning", subject, f"{text}; it was not asked.", _LOG_IN)
    if problem := _trial("load" if token_seconds is None and not as_given else "token", token_seconds or 60):
        return Finding("fault", subject, f"{text}: {problem}", remedy)
    if as_given:
        return Finding("ok", subject, f"{text}: used as it is; whether Google accepts it was not tried")
    return Finding("ok", subject, f"{text}: {'got a token' if token_seconds else 'readable; no token was asked for'}")


def _source() -> tuple[str, str]:
    """Names variables and never their values: one that was meant to be a path may be a key."""
    if names := [name for name in (*_VARIABLES, _DEFAULT_VARIABLE) if os.environ.get(name)]:
        losers = f", which wins over {' and '.join(names[1:])}" if names[1:] else ""
        return f"from {names[0]}{losers}", f"Set {names[0]} to working credentials, or unset it."
    folder = os.environ.get("CLOUDSDK_CONFIG") or Path.home() / ".config" / "gcloud"
    file = Path(folder, "application_default_credentials.json")
    return f"from {file}" if os.path.exists(file) else "", f"{_LOG_IN}\n{_OWN_BLOCK}"


def _trial(step: str, seconds: int) -> str:
    """In a process of its own, since google-auth's retries and helper programs heed no deadline."""
    command = [sys.executable, "-P", "-m", __name__, step]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=seconds)
    except subprocess.TimeoutExpired:
        return f"no token within {seconds} s. Check the network and HTTPS_PROXY, or raise --timeout."
    if not done.returncode:
        return ""
    said = done.stdout.strip() or "the attempt failed without a reason."
    for name in (*_VARIABLES, _DEFAULT_VARIABLE):
        if value := os.environ.get(name, "").strip():
            said = said.replace(value, f"${name}")
    return said


def _settings() -> Settings:
    return client_settings(with_environment(ProviderConfig()), terraform_version="")


def _try(step: str) -> int:
    """Loads the credentials, or gets a token as the provider would. It prints only what went wrong."""
    from gcefleet.client import credentials

    settings = _settings()
    try:
        if step == "load":
            credentials.load(settings)
        else:
            asyncio.run(Authorizer(settings).token(urls.endpoint(settings, "v1")))
    except ClientError as failure:
        print(failure)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_try(sys.argv[1]))
