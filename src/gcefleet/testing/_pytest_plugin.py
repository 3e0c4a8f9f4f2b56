"""Pytest finds this module through an entry point. Nothing else imports it, so pytest is no dependency."""

from collections.abc import Iterator

import pytest

from gcefleet.testing import Emulator


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "gce_emulator(scenario=None, *, seed=None, strict=False, catalog=None): set up the fixture"
    )


@pytest.fixture
def gce_emulator(request: pytest.FixtureRequest) -> Iterator[Emulator]:
    """A new Compute Engine emulator. The marker of the same name gives its arguments."""
    marker = request.node.get_closest_marker("gce_emulator")
    options = dict(marker.kwargs) if marker else {}
    scenario, *rest = marker.args if marker and marker.args else [options.pop("scenario", None)]
    # Beside the test, wherever pytest was started.
    if options.get("catalog"):
        options["catalog"] = request.path.parent / options["catalog"]
    with Emulator(scenario and request.path.parent / scenario, *rest, **options) as emulator:
        yield emulator
