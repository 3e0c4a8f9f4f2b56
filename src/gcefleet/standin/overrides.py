"""The providers that we take the place of, and the private CLI configuration that makes Terraform start us instead."""

import base64
import hashlib
import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from gcefleet.standin import RunError, hcl
from gcefleet.standin.hcl import Item

LOCK_FILE = ".terraform.lock.hcl"
OWN_SOURCE = "terraform.local/gcefleet/gcefleet"
SOURCES = tuple(
    f"{registry}/hashicorp/{name}"
    for registry in ("registry.terraform.io", "registry.opentofu.org")
    for name in ("google", "google-beta")
)


class Pin(NamedTuple):
    source: str
    version: str
    hashes: list[str]


def pins(folder: Path) -> dict[str, Pin]:
    items = hcl.read(folder / LOCK_FILE) if (folder / LOCK_FILE).exists() else []
    return {
        item.keys[1]: Pin(item.keys[1], "".join(hcl.strings(item.body, "version")), hcl.strings(item.body, "hashes"))
        for item in items
        if item.keys[:-1] == ("provider",)
    }


def binary(pin: Pin, data: Path) -> Path:
    """Terraform does not check the package of a provider that is overridden, so this does."""
    release = data / "providers" / pin.source / pin.version
    native = "arm64" if platform.machine() in ("arm64", "aarch64") else "amd64"
    packages = sorted(release.glob(f"{platform.system().lower()}_*"), key=lambda each: not each.name.endswith(native))
    if not packages or not (found := executable_in(packages[0], pin.source)):
        raise RunError(f"The lock file pins {pin.source} {pin.version}, which is not in {data}. Run `init` first.")
    if pin.hashes and _checksum(packages[0]) not in pin.hashes:
        raise RunError(f"{packages[0]} matches no checksum in the lock file, so it is not run. Run `init` again.")
    return found


def executable_in(package: Path, source: str) -> Path | None:
    name = executable_name(source)
    named = (each for each in package.glob(f"{name}*") if each.name.removeprefix(name)[:1] in ("", "_", "."))
    return min(filter(Path.is_file, named), default=None)


def executable_name(source: str) -> str:
    return f"terraform-provider-{source.rpartition('/')[2]}"


def _checksum(package: Path) -> str:
    """Go's dirhash, which a lock file calls h1."""
    names = (os.path.relpath(Path(root, name), package) for root, _, files in os.walk(package) for name in files)
    summary = hashlib.sha256()
    for name in sorted(names):
        with (package / name).open("rb") as file:
            summary.update(os.fsencode(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n"))
    return "h1:" + base64.b64encode(summary.digest()).decode()


_VARIABLE = "TF_CLI_CONFIG_FILE"
_USERS_OWN = "GCEFLEET_USERS_CLI_CONFIG_FILE"


class PrivateConfig:
    def __init__(self, environment: Mapping[str, str], *, tofu: bool, folder: Path) -> None:
        items = [item for path in _files(environment, tofu) if path.exists() for item in hcl.read(path)]
        blocks = [item for item in items if item.keys == ("provider_installation",)]
        self._rest = _merged([item for item in items if item not in blocks[:1]])
        methods = blocks[0].body if blocks else _implied_methods(environment, tofu, folder)
        self._methods = [each for each in methods if each.keys != ("dev_overrides",)]
        registry = "registry.opentofu.org" if tofu else "registry.terraform.io"
        self.overrides = {
            (f"{registry}/{source}" if source.count("/") == 1 else source).lower(): Path(directory)
            for method in methods
            if method.keys == ("dev_overrides",)
            for source in (item.keys[0] for item in method.body)
            for directory in hcl.strings(method.body, source)
        }

    def take_from(self, mirror: Path, source: str) -> None:
        """Makes `mirror` the last resort for a source, for which no host is then asked."""
        for index, method in enumerate(self._methods):
            if method.keys != ("filesystem_mirror",):
                excluded = Item(("exclude",), hcl.literal([*hcl.strings(method.body, "exclude"), source]))
                kept = [item for item in method.body if item.keys != excluded.keys]
                self._methods[index] = Item(method.keys, [*kept, excluded])
        self._methods.append(_mirror(mirror))

    def use(self, path: Path, overrides: Mapping[str, Path], environment: dict[str, str]) -> None:
        entries = [Item((source,), hcl.literal(str(to))) for source, to in {**self.overrides, **overrides}.items()]
        installation = Item(("provider_installation",), [Item(("dev_overrides",), entries), *self._methods])
        path.touch(0o600)
        path.write_text(hcl.write([*self._rest, installation]), "utf-8")
        environment |= {_USERS_OWN: environment.get(_VARIABLE, ""), _VARIABLE: str(path)}


def restore(environment: dict[str, str], run_folder: Path) -> None:
    """Undoes `use`, unless a wrapper has named a file of its own since."""
    if Path(environment.get(_VARIABLE, "")).is_relative_to(run_folder):
        del environment[_VARIABLE]
        if named := environment.get(_USERS_OWN):
            environment[_VARIABLE] = named


def _files(environment: Mapping[str, str], tofu: bool) -> list[Path]:
    if named := environment.get(_VARIABLE) or environment.get("TERRAFORM_CONFIG"):
        return [Path(named)]
    home = Path.home()
    main, directory = home / ".terraformrc", home / ".terraform.d"
    if tofu:
        xdg = environment.get("XDG_CONFIG_HOME")
        candidates = [home / ".tofurc", main, *([Path(xdg, "opentofu", "tofurc")] if xdg else [])]
        main = next(filter(Path.exists, candidates), main)
        if xdg and not directory.exists():
            directory = Path(xdg, "opentofu")
    return [main, *sorted([*directory.glob("*.tfrc"), *directory.glob("*.tfrc.json")])]


def _merged(items: list[Item]) -> list[Item]:
    """As Terraform merges files: the first plugin cache counts, and the last block for a host."""
    merged: dict[object, Item] = {}
    for index, item in enumerate(items):
        if isinstance(item.value, str):
            merged.setdefault(item.keys, item)
        else:
            merged[item.keys if len(item.keys) > 1 else index] = item
    return list(merged.values())


def _implied_methods(environment: Mapping[str, str], tofu: bool, folder: Path) -> list[Item]:
    """What Terraform does when there is no provider_installation block."""
    home = Path.home()
    data = [environment.get("XDG_DATA_HOME") or str(home / ".local/share")]
    data += (environment.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(os.pathsep)
    places = [folder / "terraform.d", home / ".terraform.d", home / "Library/Application Support/io.terraform"]
    places += [Path(each, name) for each in data for name in ("terraform", "opentofu")[: 1 + tofu]]
    mirrors = [place / "plugins" for place in places if (place / "plugins").is_dir()]
    held = [str(each.relative_to(mirror)) for mirror in mirrors for each in mirror.glob("*.*/*/*") if each.is_dir()]
    return [*map(_mirror, mirrors), Item(("direct",), [Item(("exclude",), hcl.literal(held))])]


def _mirror(path: Path) -> Item:
    return Item(("filesystem_mirror",), [Item(("path",), hcl.literal(str(path)))])
