"""The providers that we take the place of, and the private CLI configuration that makes Terraform start us instead."""

import platform
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from gcefleet.standin import RunError
from gcefleet.terraform import cli_config, hcl, lock_file
from gcefleet.terraform.cli_config import INSTALLATION, VARIABLE
from gcefleet.terraform.hcl import Item
from gcefleet.terraform.lock_file import Pin

OFFICIAL_SOURCES = tuple(
    f"{registry}/hashicorp/{name}"
    for registry in ("registry.terraform.io", "registry.opentofu.org")
    for name in ("google", "google-beta")
)
_USERS_OWN = "GCEFLEET_USERS_CLI_CONFIG_FILE"


class Binary(NamedTuple):
    path: Path
    checksum: str = ""  # Of its package. A user's own override has none.


def binary(pin: Pin, data: Path) -> Binary:
    """Terraform does not check the package of a provider that is overridden, so this does."""
    release = data / "providers" / pin.source / pin.version
    native = "arm64" if platform.machine() in ("arm64", "aarch64") else "amd64"
    packages = sorted(release.glob(f"{platform.system().lower()}_*"), key=lambda each: not each.name.endswith(native))
    if not packages or not (found := executable_in(packages[0], pin.source)):
        raise RunError(f"The lock file pins {pin.source} {pin.version}, which is not in {data}. Run `init` first.")
    if not pin.admits(digests := lock_file.digests_of(packages[0])):
        raise RunError(f"{packages[0]} matches no checksum in the lock file, so it is not run. Run `init` again.")
    return Binary(found, lock_file.checksum(digests))


def is_official_source(provider: str) -> bool:
    """For the address of a provider block, as states and plans have it."""
    return provider.partition('provider["')[2].partition('"')[0] in OFFICIAL_SOURCES


def executable_in(package: Path, source: str) -> Path | None:
    name = executable_name(source)
    named = (each for each in package.glob(f"{name}*") if each.name.removeprefix(name)[:1] in ("", "_", "."))
    return min(filter(Path.is_file, named), default=None)


def executable_name(source: str) -> str:
    return f"terraform-provider-{source.rpartition('/')[2]}"


class PrivateConfig:
    """The user's CLI configuration with our overrides added.

    Terraform takes one provider_installation block, and reads no other file once TF_CLI_CONFIG_FILE is set. So all that
    it would have read goes into one copy.
    """

    def __init__(self, environment: Mapping[str, str], *, tofu: bool, folder: Path) -> None:
        files = filter(Path.exists, cli_config.files(environment, tofu=tofu))
        items = [item for path in files for item in hcl.read_settings(path)]
        blocks = hcl.blocks(items, INSTALLATION)
        self._rest = cli_config.merged([item for item in items if item not in blocks[:1]])
        methods = blocks[0].body if blocks else _implied_methods(environment, tofu, folder)
        self._methods = [each for each in methods if each.keys != ("dev_overrides",)]
        self.overrides = cli_config.dev_overrides(methods, tofu=tofu)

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
        installation = Item((INSTALLATION,), [Item(("dev_overrides",), entries), *self._methods])
        path.touch(0o600)
        path.write_text(hcl.write([*self._rest, installation]), "utf-8")
        environment |= {_USERS_OWN: environment.get(VARIABLE, ""), VARIABLE: str(path)}


def restore(environment: dict[str, str], run_folder: Path) -> None:
    """Undoes `use`, unless a wrapper has named a file of its own since."""
    if Path(environment.get(VARIABLE, "")).is_relative_to(run_folder):
        del environment[VARIABLE]
        if named := environment.get(_USERS_OWN):
            environment[VARIABLE] = named


def _implied_methods(environment: Mapping[str, str], tofu: bool, folder: Path) -> list[Item]:
    """What Terraform does when there is no provider_installation block."""
    mirrors = list(filter(Path.is_dir, cli_config.implied_mirrors(environment, folder, tofu=tofu)))
    held = [str(each.relative_to(mirror)) for mirror in mirrors for each in mirror.glob("*.*/*/*") if each.is_dir()]
    return [*map(_mirror, mirrors), Item(("direct",), [Item(("exclude",), hcl.literal(held))])]


def _mirror(path: Path) -> Item:
    return Item(("filesystem_mirror",), [Item(("path",), hcl.literal(str(path)))])
