"""Every attribute that google and google-beta 8.7.0 have on our types is declared."""

import json

import pytest

from gcefleet.compute.catalog import DATA_SOURCES, RESOURCES
from gcefleet.model.diff import chains
from tests.support.tools import ROOT

LISTED = ROOT.parent / "shared/upstream.json"


@pytest.mark.parametrize("provider", ["google", "google-beta"])
@pytest.mark.parametrize(("kind", "types"), [("resources", RESOURCES), ("data_sources", DATA_SOURCES)])
def test_each_listed_path_is_declared(provider, kind, types):
    if not LISTED.exists():
        pytest.skip("The list of paths is not in ../shared.")
    listed = json.loads(LISTED.read_text())[provider][kind]
    declared = {name: {".".join(each.name for each in chain) for chain in chains(types[name])} for name in listed}
    assert listed
    assert [(name, path) for name, paths in listed.items() for path in paths if path not in declared[name]] == []
