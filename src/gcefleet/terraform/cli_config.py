"""The CLI configuration: which files Terraform and OpenTofu read, and where they then look for providers."""

import os
from collections.abc import Mapping
from pathlib import Path

from gcefleet.terraform import hcl
from gcefleet.terraform.hcl import Item

VARIABLE = "TF_CLI_CONFIG_FILE"
INSTALLATION = "provider_installation"


def files(environment: Mapping[str, str], *, tofu: bool) -> list[Path]:
    """In the order in which they are read. Only one that a variable names may be missing."""
    if named := environment.get(VARIABLE) or environment.get("TERRAFORM_CONFIG"):
        return [Path(named)]
    home = Path.home()
    main, folder = [home / ".terraformrc"], home / ".terraform.d"
    if tofu:
        main.insert(0, home / ".tofurc")
        if xdg := environment.get("XDG_CONFIG_HOME"):
            main.append(Path(xdg, "opentofu", "tofurc"))
            folder = folder if os.path.exists(folder) else Path(xdg, "opentofu")
    return [*list(filter(os.path.exists, main))[:1], *sorted([*folder.glob("*.tfrc"), *folder.glob("*.tfrc.json")])]


def merged(items: list[Item]) -> list[Item]:
    """As Terraform merges files: the first plugin cache counts, and the last block for a host."""
    kept: dict[object, Item] = {}
    for index, item in enumerate(items):
        if isinstance(item.value, str):
            kept.setdefault(item.keys, item)
        else:
            kept[item.keys if len(item.keys) > 1 else index] = item
    return list(kept.values())


def implied_mirrors(environment: Mapping[str, str], folder: Path, *, tofu: bool) -> list[Path]:
    """Where providers are looked for when there is no provider_installation block."""
    home, xdg = Path.home(), environment.get("XDG_DATA_HOME")
    shared = (environment.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(os.pathsep)
    places = [folder / "terraform.d", home / ".terraform.d", *([Path(xdg, "opentofu")] if tofu and xdg else [])]
    places += [Path(each, "terraform") for each in (xdg or home / ".local/share", *shared)]
    return [place / "plugins" for place in (*places, home / "Library/Application Support/io.terraform")]


def dev_overrides(methods: list[Item], *, tofu: bool) -> dict[str, Path]:
    """By whole source address. `methods` is the body of a provider_installation block."""
    registry = "registry.opentofu.org" if tofu else "registry.terraform.io"
    return {
        (f"{registry}/{source}" if source.count("/") == 1 else source).lower(): Path(directory)
        for block in hcl.blocks(methods, "dev_overrides")
        for source in (item.keys[0] for item in block.body)
        for directory in hcl.strings(block.body, source)
    }


def serves(method: Item, source: str) -> bool:
    """For a source outside the public registry, which is what a pattern without a host means, even */*."""

    def matches(pattern: str) -> bool:
        parts = pattern.lower().split("/")
        return len(parts) == 3 and all(part in ("*", own) for part, own in zip(parts, source.split("/"), strict=True))

    included, excluded = hcl.strings(method.body, "include") or [source], hcl.strings(method.body, "exclude")
    return any(map(matches, included)) and not any(map(matches, excluded))
