"""Errors and warnings that Terraform shows to the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from gcefleet.values.path import Path


class Diagnostic(NamedTuple):
    severity: Literal["error", "warning"]
    summary: str
    detail: str = ""
    path: Path = ()


def error(summary: str, detail: str = "", path: Path = ()) -> Diagnostic:
    return Diagnostic("error", summary, detail, path)


def warning(summary: str, detail: str = "", path: Path = ()) -> Diagnostic:
    return Diagnostic("warning", summary, detail, path)


class DiagnosticError(Exception):
    """A failure that is already worded for the user."""

    def __init__(self, summary: str, detail: str = "", path: Path = ()) -> None:
        super().__init__(f"{summary}: {detail}" if detail else summary)
        self.diagnostic = error(summary, detail, path)


@contextmanager
def inside(step: str | int | None) -> Iterator[None]:
    """Puts a step before the path of what is raised. None is a set, into which no path can point."""
    try:
        yield
    except DiagnosticError as failure:
        path = () if step is None else (step, *failure.diagnostic.path)
        failure.diagnostic = failure.diagnostic._replace(path=path)
        raise
