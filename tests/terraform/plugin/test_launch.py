"""A launch loads only the types that it uses, so each must work without the others."""

import subprocess
import sys

import pytest

from gcefleet.compute.catalog import DATA_SOURCES, RESOURCES


def modules_after(code):
    command = [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)"]
    return set(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split())


def test_each_type_is_listed_under_its_own_name():
    for catalog in (RESOURCES, DATA_SOURCES):
        assert list(catalog) == [declared.terraform for declared in catalog.values()]


def test_asking_for_one_type_loads_no_other():
    loaded = modules_after(
        "from gcefleet.provider.provider import FleetProvider\n"
        "FleetProvider().schema().resources['google_compute_firewall']"
    )
    assert RESOURCES["google_compute_firewall"].__module__ in loaded
    assert RESOURCES["google_compute_instance"].__module__ not in loaded


@pytest.mark.long
@pytest.mark.parametrize("module", sorted({each.__module__ for each in (*RESOURCES.values(), *DATA_SOURCES.values())}))
def test_any_type_can_be_the_first_to_load(module):
    assert module in modules_after(f"import gcefleet.provider.provider, {module}")
