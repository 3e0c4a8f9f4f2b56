"""The plugin as a filesystem mirror, which is where `terraform init` finds a provider that is in no registry.

    DIR/terraform.local/gcefleet/gcefleet/
        plugin-path                                      where the plugin is on this machine
        VERSION/OS_ARCH/terraform-provider-gcefleet      shim.sh, which reads that

Terraform hashes only the OS_ARCH folder, so one lock file holds on every machine. An edit to shim.sh
changes the hash, and therefore needs a new version.
"""

import compileall
import functools
import os
import platform
import shutil
import sysconfig
from importlib import resources
from pathlib import Path

from gcefleet import SOURCE, __version__
from gcefleet.terraform import hcl

EXECUTABLE = "terraform-provider-gcefleet"
RECORD = "plugin-path"
CACHE_WARNING = (
    "The plugin is in a cache, as under uvx or `pipx run`, and stops working when that is cleared. "
    "Use `uv tool install` or `pipx install`, then run `gcefleet install` again."
)

_CLI_CONFIGURATION = """\
provider_installation {{
  filesystem_mirror {{
    path    = {path}
    include = ["{source}"]
  }}
  direct {{
    exclude = ["{source}"]
  }}
}}"""
_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "i686": "386", "armv7l": "arm"}


class InstallError(Exception):
    pass


def default_directory() -> Path:
    """Terraform and OpenTofu both look here unasked."""
    return Path.home() / ".terraform.d" / "plugins"


def install(directory: Path, plugin: Path | None = None) -> Path:
    """Lays the mirror out in `directory`, and writes nothing else but bytecode. Returns this machine's shim."""
    if os.name != "posix":
        raise InstallError("The plugin needs a Unix system. On Windows, use WSL.")
    record, *shims = files(directory.absolute())
    write(record, bytes(plugin or find_plugin()) + b"\n", 0o644)
    for path in shims:
        write(path, shim(), 0o755)
    _compile(Path(__file__).parents[2])
    return shims[0]


def files(directory: Path) -> list[Path]:
    """The record, and then the shims, this machine's first."""
    root = directory / SOURCE
    return [root / RECORD, *(root / __version__ / name / EXECUTABLE for name in platforms())]


def shim() -> bytes:
    return resources.files(__package__).joinpath("shim.sh").read_bytes()


def user_record() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "gcefleet" / RECORD


def record_for_user(plugin: Path) -> Path:
    """Lets a copy of the shim find the plugin, which it cannot do through the mirror. Returns the file written."""
    write(user_record(), bytes(plugin) + b"\n", 0o644)
    return user_record()


def find_plugin() -> Path:
    """The plugin that was installed with this very package, whether or not its folder is on PATH."""
    folders = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))]
    own = (shutil.which(os.path.join(folder, EXECUTABLE)) for folder in folders)  # Their names may hold a colon.
    found = next(filter(None, own), None) or shutil.which(EXECUTABLE)
    if not found:
        raise InstallError(f"Cannot find {EXECUTABLE} in {folders[0]} or on PATH. Install gcefleet again.")
    return Path(found).absolute()


def is_in_cache(plugin: Path) -> bool:
    """uv tags each environment too, so only a tag above the environment counts."""
    return any(os.path.isfile(folder / "CACHEDIR.TAG") for folder in list(plugin.parents)[2:])


def cli_configuration(directory: Path) -> str:
    """What makes `init` look there."""
    return _CLI_CONFIGURATION.format(source=SOURCE, path=hcl.literal(str(directory)))


@functools.cache
def _compile(package: Path) -> None:
    """As pip does, and editable installs do not. Under PYTHONDONTWRITEBYTECODE each launch would compile anew."""
    if os.access(package, os.W_OK):
        compileall.compile_dir(package, quiet=2)


def platforms() -> list[str]:
    """This machine's first. Terraform may be built for another processor than Python is, as under Rosetta."""
    machine = platform.machine().lower()
    architectures = dict.fromkeys([_GO_ARCHITECTURES.get(machine, machine), "amd64", "arm64"])
    return [f"{platform.system().lower()}_{architecture}" for architecture in architectures]


def write(path: Path, content: bytes, mode: int) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")  # A Terraform that is running never sees half a file.
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.chmod(mode)
        draft.replace(path)
    except OSError as failure:
        raise InstallError(f"Cannot write {path}: {failure.strerror}.") from None
