"""Against what Google's converter is expected to give for its own test plans."""

import json
import re

import pytest

from tests.commands.assets.running import assets, differences
from tests.support.tools import ROOT

PAIRS = ROOT.parent / "shared/cai"

# Path, and what ours and theirs must be for the difference to be that one.
TOLERATED = {
    # We name the API version that the provider calls. Their disk converter is generated from the beta provider.
    r"\.(version|discovery_document_uri)": lambda ours, theirs: ours == theirs.replace("beta", "v1"),
    # Only their newer converter writes a location.
    r"\.location": lambda ours, theirs: (ours, theirs) == ("us-central1-a", None),
    # For a disk they write projects/P/global/zones/Z, which is no path of the API.
    r"\.data\.zone": lambda ours, theirs: theirs.endswith(f"/global/zones/{ours}"),
    # A request of ours leaves out what is false or empty.
    r"\.data\.(canIpForward|deletionProtection|metadata|tags)": lambda ours, theirs: ours is None and not theirs,
    # They print the key. The schema marks it sensitive.
    r".*\.rawKey": lambda ours, theirs: ours is None,
    # The API takes a 64-bit integer in both spellings.
    r".*\.initializeParams\.diskSizeGb": lambda ours, theirs: str(ours) == theirs,
    # The default of a field that is younger than these plans.
    r"\.data\.disks\.[12]\.diskSizeGb": lambda ours, theirs: (ours, theirs) == (375, None),
    # In the plan, and dropped by their older converter.
    r"\.data\.scheduling\.nodeAffinities\..*": lambda ours, theirs: theirs is None,
    # The plan has the whole block unknown, and they fill in Google's default.
    r"\.data\.scheduling\.automaticRestart": lambda ours, theirs: (ours, theirs) == (None, True),
}


def read(name):
    if not (PAIRS / name).exists():
        pytest.skip("Google's pairs are not in ../shared/cai.")
    return (PAIRS / name).read_text().replace("{{.Provider.project}}", "p").replace("{{.Ancestry}}", "organization/1")


@pytest.mark.parametrize("name", ["example_compute_disk", "example_compute_disk_empty_image", "full_compute_instance"])
def test_only_explained_differences(name):
    found = assets(read(f"{name}.tfplan.json"), "--ancestry", "organization/1")
    for ours, theirs in zip(found, json.loads(read(f"{name}.assets.json")), strict=True):
        assert (ours["name"], ours["asset_type"]) == (theirs["name"], theirs["asset_type"])
        # The list has since taken the place of the path.
        assert "/".join(reversed(ours["ancestors"])).replace("s/", "/") == theirs["ancestry_path"]
        assert {
            path: pair
            for path, pair in differences(ours["resource"], theirs["resource"]).items()
            if not any(re.fullmatch(pattern, path) and holds(*pair) for pattern, holds in TOLERATED.items())
        } == {}
