"""Terraform and OpenTofu themselves."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator

from gcefleet.commands.doctor.finding import PATIENCE_SECONDS, Finding

NAMES = {"terraform": "Terraform", "tofu": "OpenTofu"}
OLDEST = (1, 11)
UPGRADE = "Put terraform or tofu, 1.11 or later, on PATH."


def on_path() -> dict[str, str]:
    return {name: path for program, name in NAMES.items() if (path := shutil.which(program))}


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
