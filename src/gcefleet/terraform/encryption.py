"""OpenTofu's encryption of state and plans."""

import re
from collections.abc import Mapping
from pathlib import Path

from gcefleet.terraform import hcl
from gcefleet.terraform.directory import module_files

VARIABLE = "TF_ENCRYPTION"
# It wins over a configuration's own methods, unless those are `enforced`.
OFF = """
method "unencrypted" "gcefleet" {}
state { method = method.unencrypted.gcefleet }
plan { method = method.unencrypted.gcefleet }
"""


def targets(folder: Path, environment: Mapping[str, str]) -> set[str]:
    """Which of "state" and "plan" are given a method."""
    given = environment.get(VARIABLE, "").strip()
    bodies = [hcl.parse_module(Path(VARIABLE + ".json" * given.startswith("{")), given)]
    for file, text in module_files(folder).items():
        for block in hcl.blocks(hcl.parse_module(file, text) if re.search(r"\bencryption\b", text) else [], "terraform"):
            bodies += [each.body for each in hcl.blocks(block.body, "encryption")]
    return {name for name in ("state", "plan") for body in bodies if hcl.blocks(body, name)}
