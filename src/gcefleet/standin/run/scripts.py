"""The shell scripts through which Terraform, and wrappers around it, start our Python."""

import shlex
import sys
from pathlib import Path


def python(module: str, *arguments: object) -> list[str]:
    """-P keeps modules in the current folder from being imported."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def exec_line(command: list[str]) -> str:
    return f'exec {shlex.join(command)} "$@"'


def write_script(path: Path, *lines: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]), "utf-8", "surrogateescape")
    path.chmod(0o700)
