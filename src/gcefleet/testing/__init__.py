"""An emulator for your own tests. This package is gcefleet's only public Python interface."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from gcefleet.emulator.api import LoggedCall
    from gcefleet.emulator.background import BackgroundEmulator

__all__ = ["Emulator"]


class Emulator:
    """A context manager that serves the Compute Engine API from a thread, on a free loopback port.

    A scenario or a command that makes no sense raises a ValueError that names the key, and changes nothing.
    """

    def __init__(
        self,
        scenario: str | PathLike[str] | None = None,
        *,
        seed: int | None = None,
        strict: bool = False,
        catalog: str | PathLike[str] | None = None,
    ) -> None:
        self._options = strict, None if scenario is None else Path(scenario), seed
        self._catalog = None if catalog is None else Path(catalog)
        self._server: BackgroundEmulator | None = None
        self._running = False

    def __enter__(self) -> Self:
        # Not at the top: pytest imports this package at every start, in projects that may never use it.
        from gcefleet.emulator.background import BackgroundEmulator

        if self._running:
            raise RuntimeError("The emulator is already running.")
        self._server = BackgroundEmulator(*self._options, catalog=self._catalog).__enter__()
        self._running = True
        return self

    def __exit__(self, *_: object) -> None:
        self._live().__exit__()
        self._running = False

    @property
    def endpoint(self) -> str:
        """`http://127.0.0.1:N/compute/v1/`"""
        return self._live().endpoint

    @property
    def calls(self) -> "list[LoggedCall]":
        """Every call to the Compute Engine API, oldest first. It may be cleared, and read after the block has ended."""
        return self._server.calls if self._server else []

    def control(self, command: str, /, **keys: object) -> dict[str, Any]:
        """Carry out a command of the control API, such as `control("advance", by="2h")`, and return the status."""
        return self._live().control(command, keys)

    def _live(self) -> "BackgroundEmulator":
        if self._server is None or not self._running:
            raise RuntimeError("The emulator runs only inside its `with` block.")
        return self._server
