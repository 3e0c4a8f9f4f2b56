"""The user's CLI configuration with our overrides added.

Terraform takes one provider_installation block, and reads no other file once TF_CLI_CONFIG_FILE is set. So all that it
would have read goes into one private copy.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from gcefleet.standin.run import hcl
from gcefleet.standin.run.hcl import Item

_VARIABLE = "TF_CLI_CONFIG_FILE"
_USERS_OWN = "GCEFLEET_USERS_CLI_CONFIG_FILE"


class CliConfig:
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
