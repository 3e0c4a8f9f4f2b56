"""`gcefleet run`: sets a command's surroundings up, runs it, and cleans up after it."""

import os
import shutil
import socketserver
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from gcefleet import SOURCE
from gcefleet.standin import RunError, resident
from gcefleet.standin.overrides import OFFICIAL_SOURCES, PrivateConfig, executable_name
from gcefleet.standin.process import Witness, exec_line, python, supervise, write_script
from gcefleet.terraform.command import CLIS, is_cli

# A mode edits the command's environment, and keeps its servers up while the command runs. It gets the private folder.
Mode: TypeAlias = Callable[[dict[str, str], Path], AbstractContextManager[object]]

_INTERCEPT = "gcefleet.standin.intercept"

_GOOGLES = ("GOOGLE_", "GCLOUD_", "CLOUDSDK_", "GCE_")
_KEPT = ("_PROJECT", "_REGION", "_ZONE", "_PYTHON")
_REFUSAL = b"gcefleet run has sealed this command off: it reaches nothing but the local Compute Engine API"


class CommandError(RunError):
    """With the exit code that a shell would give."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


def launch(command: Sequence[str], modes: Sequence[Mode] = ()) -> int:
    """Returns the command's exit code, or minus the signal that ended it."""
    if os.environ.get("GCEFLEET_RUN_DIR"):
        raise RunError("This command is under `gcefleet run` already. Drop one of the two.")
    if not (program := shutil.which(command[0])):
        if os.sep in command[0] and os.path.exists(command[0]):
            raise CommandError(f"{command[0]!r} is not an executable file.", 126)
        raise CommandError(f"Cannot find the command {command[0]!r}.{_hint(command[0])}", 127)
    with closing(Witness()) as witness, private_folder() as folder, ExitStack() as stack:
        environment = os.environ | {"GCEFLEET_RUN_DIR": str(folder)}
        if is_direct := is_cli(Path(program).name):
            stack.enter_context(resident.running(folder))  # It imports while the call is checked.
        for mode in modes:
            stack.enter_context(mode(environment, folder))
        _intercept_clis(environment, folder)
        _override_for_the_rest(environment, folder, is_direct)
        start = python(_INTERCEPT, folder, "user", os.path.abspath(program)) if is_direct else [command[0]]
        try:
            status = supervise([*start, *command[1:]], environment, witness)
        except OSError as failure:
            raise CommandError(f"Cannot run {command[0]!r}: {failure.strerror}.", 126) from None
        if not is_direct:
            from gcefleet.standin.saved_plans import mark_expected

            mark_expected(folder)
        return status


def _hint(missing: str) -> str:
    if " " in missing and os.sep not in missing.split(" ")[0]:
        return " Leave out the quotes around it, or put `sh -c` before them."
    if missing in ("init", "validate", "plan", "apply", "destroy"):
        return f" Name the CLI too, as in `terraform {missing}` or `tofu {missing}`."
    return ""


def _intercept_clis(environment: dict[str, str], folder: Path) -> None:
    for name in CLIS:
        if program := shutil.which(name):
            write_script(
                folder / "bin" / name, exec_line(python(_INTERCEPT, folder, "wrapper", Path(program).absolute()))
            )
    environment["PATH"] = os.pathsep.join([str(folder / "bin"), *os.get_exec_path()])


def _override_for_the_rest(environment: dict[str, str], folder: Path, is_direct: bool) -> None:
    """For a Terraform that is started by its path, and so is not intercepted."""
    if is_direct:
        return
    own = [SOURCE] if (folder / "plugins" / SOURCE).exists() else []
    overrides = {source: folder / "late-plugins" / source for source in (*OFFICIAL_SOURCES, *own)}
    for source, directory in overrides.items():
        late = python("gcefleet.standin.late_plugin", folder, source)
        write_script(directory / executable_name(source), exec_line(late))
    config = PrivateConfig(environment, tofu=not shutil.which("terraform"), folder=Path.cwd())
    config.use(folder / "cli.tfrc", overrides, environment)


@contextmanager
def private_folder() -> Iterator[Path]:
    """It may hold a copy of the user's tokens. Should we be killed, a janitor removes it once the command has ended."""
    folder = Path(tempfile.mkdtemp(prefix="gcefleet-run-")).resolve()
    watched, held = os.pipe()
    os.set_inheritable(held, True)
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _; command -p rm -rf -- "$0"', folder],
        stdin=watched,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.close(watched)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        janitor.kill()
        janitor.wait()
        os.close(held)


@contextmanager
def sealed(environment: dict[str, str], run_folder: Path) -> Iterator[None]:
    for name in list(environment):
        is_proxy = name.lower() in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "grpc_proxy", "no_grpc_proxy")
        if is_proxy or (name.startswith(_GOOGLES) and not name.endswith(_KEPT)):
            del environment[name]
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Refuse) as server:
        server.daemon_threads = True
        address = f"127.0.0.1:{server.server_address[1]}"
        proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), f"http://{address}")
        proxies["no_proxy"] = "127.0.0.1,localhost,::1"
        environment |= proxies | {name.upper(): value for name, value in proxies.items()}
        environment |= dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_IP", "GCE_METADATA_ROOT"), address)
        environment |= {
            "GCEFLEET_SEALED": "1",
            "GOOGLE_OAUTH_ACCESS_TOKEN": "sealed",
            # A file that is named and missing ends the search, which would go on to the home folder.
            "GOOGLE_APPLICATION_CREDENTIALS": str(run_folder / "gcefleet-run-hides-credentials"),
            "NO_GCE_CHECK": "true",
            "CLOUDSDK_CONFIG": str(run_folder / "gcloud"),
            "CLOUDSDK_AUTH_ACCESS_TOKEN": "sealed",
            "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
            "CHECKPOINT_DISABLE": "1",
        }
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class _Refuse(socketserver.StreamRequestHandler):
    """A 403 ends a call at once, where a closed port would be retried. Go shows only a tunnel's status line."""

    def handle(self) -> None:
        with suppress(OSError):
            while self.rfile.readline(65536).strip():
                pass
            head = b"HTTP/1.1 403 %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n" % (_REFUSAL, len(_REFUSAL))
            self.wfile.write(head + _REFUSAL)
