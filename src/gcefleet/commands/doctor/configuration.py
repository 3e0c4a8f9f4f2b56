"""The CLI configuration: where `init` will look for the provider."""

import os
from collections.abc import Generator
from pathlib import Path

from gcefleet.commands.doctor import hcl
from gcefleet.commands.doctor.finding import Finding, Package


def check_configuration(name: str, package: Package) -> Generator[Finding, None, list[Path]]:
    """Returns the mirrors that this CLI takes the provider from."""
    subject = f"{name} configuration"
    explicit: list[tuple[Path, hcl.Body]] = []
    for path in _files(name):
        if not os.path.lexists(path):
            yield Finding("warning", subject, f"{path} does not exist.", "Create it, or unset TF_CLI_CONFIG_FILE.")
        elif str(path) != os.devnull:
            try:
                explicit += [(path, block) for block in hcl.blocks(hcl.read(path), "provider_installation")]
            except hcl.UnreadableError as failure:
                yield Finding("fault", subject, str(failure), "Mend the file, or move it away.")
                return []

    file, block = explicit[0] if explicit else (None, {})
    for overrides in hcl.blocks(block, "dev_overrides"):
        for address in filter(lambda address: _matches(address, package.source), overrides):
            folder = Path("".join(hcl.strings(overrides, address)))
            text = f"dev_overrides in {file} takes the provider from {folder}, whatever is installed or locked"
            if any(folder.glob(f"{package.shim_path.name}*")):
                yield Finding("warning", subject, f"{text}.", "Remove that line unless you mean it.")
            else:
                yield Finding("fault", subject, f"{text}, and it is not there.", "Remove that line.")

    searched = _implied_mirrors(name)
    if file:
        methods = [method for method in hcl.blocks(block, "filesystem_mirror") if _serves(method, package.source)]
        searched = [Path(text) for method in methods for text in hcl.strings(method, "path")]
    used = list(filter(package.is_in, searched))
    installed = next(filter(package.is_in, package.mirrors), None)

    if not used and (installed or (file and not searched)):
        wanted = installed or package.mirrors[0]
        advice = package.configuration_for(wanted)
        if file:
            text = f"The provider_installation block in {file} hides {wanted}."
            yield Finding("fault", subject, text, f"Add this filesystem_mirror and this exclude to it:\n{advice}")
        else:
            remedy = f"If you pass -plugin-dir, give doctor --dir. Or put this in the CLI configuration:\n{advice}"
            yield Finding("fault", subject, f"{name} does not look in {wanted}.", remedy)
    elif any(_serves(method, package.source) for method in hcl.blocks(block, "direct")):
        text = f"The direct block in {file} makes init ask a registry at terraform.local, and there is none."
        yield Finding("fault", subject, text, f'Add to it: exclude = ["{package.source}"]')
    elif used:
        yield Finding("ok", subject, f"init looks in {used[0]}" + (f", as {file} says" if file else ""))
    return used or (searched[:1] if file and not installed else [])


def _files(name: str) -> list[Path]:
    if chosen := os.environ.get("TF_CLI_CONFIG_FILE") or os.environ.get("TERRAFORM_CONFIG"):
        return [Path(chosen)]
    candidates = [Path.home() / ".terraformrc"]
    if name == "OpenTofu":
        xdg = os.environ.get("XDG_CONFIG_HOME")
        candidates = [Path.home() / ".tofurc", *candidates, *([Path(xdg, "opentofu", "tofurc")] if xdg else [])]
    folder = _own_folder(name, "XDG_CONFIG_HOME")
    return [
        *list(filter(os.path.exists, candidates))[:1],
        *sorted([*folder.glob("*.tfrc"), *folder.glob("*.tfrc.json")]),
    ]


def _own_folder(name: str, variable: str) -> Path:
    usual, xdg = Path.home() / ".terraform.d", os.environ.get(variable)
    return Path(xdg, "opentofu") if name == "OpenTofu" and xdg and not os.path.exists(usual) else usual


def _implied_mirrors(name: str) -> list[Path]:
    data = [
        os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share",
        *(os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":"),
    ]
    own = [Path("terraform.d").absolute(), _own_folder(name, "XDG_DATA_HOME")]
    return [folder / "plugins" for folder in (*own, *(Path(each, "terraform") for each in data))]


def _serves(method: hcl.Body, source: str) -> bool:
    included = any(_matches(pattern, source) for pattern in hcl.strings(method, "include") or [source])
    return included and not any(_matches(pattern, source) for pattern in hcl.strings(method, "exclude"))


def _matches(pattern: str, source: str) -> bool:
    """A pattern without a host means the public registry, even */*."""
    parts = pattern.lower().split("/")
    return len(parts) == 3 and all(part in ("*", own) for part, own in zip(parts, source.split("/"), strict=True))
