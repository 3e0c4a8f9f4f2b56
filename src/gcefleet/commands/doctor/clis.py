"""Whether Terraform and OpenTofu run, and where their configuration has them look for the provider."""

import os
import re
import subprocess
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path

from gcefleet import SOURCE
from gcefleet.commands.doctor.finding import PATIENCE_SECONDS, Finding, require_file
from gcefleet.commands.install import mirror
from gcefleet.commands.install.receipt import Receipt
from gcefleet.terraform import UnreadableError, cli_config, hcl

OLDEST = (1, 11)
UPGRADE = "Put terraform or tofu, 1.11 or later, on PATH."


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
        yield Finding("fault", name, f"{path} does not run: {getattr(failure, 'strerror', 'it hangs')}.", UPGRADE)
        return
    found = re.search(r"^(?:Terraform|OpenTofu) v((\d+)\.(\d+)\S*)", done.stdout, re.MULTILINE)
    if not found:
        yield Finding("fault", name, f"`{path} version` names no version.", UPGRADE)
    elif (int(found[2]), int(found[3])) < OLDEST:
        yield Finding("fault", name, f"{found[1]} at {path} is too old.", UPGRADE)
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
                require_file(path)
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
    used, installed = list(filter(_has_provider, searched)), installed_mirror()
    is_remote = not used and bool(hcl.blocks(serving, "network_mirror"))

    if not (used or is_remote) and (installed or (file and not searched)):
        wanted = installed or mirror.default_directory().resolve()
        advice = mirror.cli_configuration(wanted)
        if file:
            text = f"The provider_installation block in {file} hides {wanted}."
            exclude = ", and the exclude to its direct block" if hcl.blocks(methods, "direct") else " alone"
            yield Finding("fault", subject, text, f"Add this filesystem_mirror to it{exclude}:\n{advice}")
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
    usual = [each for each in searched if each.resolve() == mirror.default_directory().resolve()]
    return None if is_remote else used or ((usual or searched)[:1] if file and not installed else [])


def _has_provider(directory: Path) -> bool:
    return os.path.isdir(directory / SOURCE)


def installed_mirror() -> Path | None:
    known = [mirror.default_directory().resolve()]
    with suppress(mirror.InstallError):
        known += Receipt.read().mirrors
    return next(filter(_has_provider, known), None)
