"""Images that exist on first use: older public ones everywhere, and invented ones in a rehearsal."""

import pytest

from tests.emulator.direct import Direct
from tests.emulator.lone_vms import vm_body
from tests.emulator.support import ZONE, ManagedGroup, RefusedError, relative


@pytest.fixture
def plain():
    return Direct()


@pytest.fixture
def api(plain):
    plain.world.begin_rehearsal(copied={"copied"})
    return plain


def path(short):
    project, _, name = short.partition("/")
    return f"projects/{project}/global/images/{name}"


def is_missing(api, short):
    with pytest.raises(RefusedError, match="404"):
        api.get(path(short))
    return True


def invented(api):
    return sorted(api.world.inventions.asked)


def test_an_older_public_image_is_deprecated_and_leaves_its_family_alone(plain):
    families = {
        "debian-cloud/debian-12-bookworm-v20250311": "debian-12",
        "debian-cloud/debian-12-bookworm-arm64-v20250311": "debian-12-arm64",
        "debian-cloud/debian-9-stretch-v20200805": "debian-9",
        "ubuntu-os-cloud/ubuntu-2204-jammy-v20230114a": "ubuntu-2204-lts",
        "ubuntu-os-cloud/ubuntu-minimal-2210-kinetic-amd64-v20221022": "ubuntu-minimal-2210-amd64",
        "windows-cloud/windows-server-2019-dc-v20221214": "windows-2019",
        "cos-cloud/cos-89-16108-534-18": "cos-89-lts",
        "cos-cloud/cos-stable-101-17162-40-5": "cos-stable",
        "suse-cloud/sles-15-sp4-v20220722-x86-64": "sles-15",
        "opensuse-cloud/opensuse-leap-15-4-v20220713-arm64": "opensuse-leap-arm64",
        "fedora-coreos-cloud/fedora-coreos-39-20240112-3-0-gcp-x86-64": "fedora-coreos-stable",
    }
    for short, family in families.items():
        image = plain.get(path(short))
        assert (relative(image["selfLink"]), image["family"]) == (path(short), family)
        assert image["deprecated"] == {"state": "DEPRECATED"}
    old = path("debian-cloud/debian-12-bookworm-v20250311")
    disk = plain.get(plain.insert(f"{ZONE}/disks", name="d", sourceImage=old))
    assert disk["sourceImageId"] == plain.get(old)["id"]
    assert plain.get(path("debian-cloud/family/debian-12"))["name"] == "debian-12-bookworm-v20261110"
    assert is_missing(plain, "debian-cloud/family/debian-9")


def test_a_date_has_to_have_come(plain):
    assert is_missing(plain, "debian-cloud/debian-12-bookworm-v20900101")
    plain.advance(100 * 365 * 86400)
    assert "deprecated" not in plain.get(path("debian-cloud/debian-12-bookworm-v20900101"))
    assert plain.get(path("debian-cloud/family/debian-12"))["name"] == "debian-12-bookworm-v20261110"


def test_a_misspelt_public_image_is_missing_even_in_a_rehearsal(api):
    for name in ("family/debian-21", "debian-12-bokworm-v20250311", "debian-12-bookworm-v20251341", "anything"):
        assert is_missing(api, f"debian-cloud/{name}")
    assert is_missing(api, "cos-cloud/cos-999-1-2-3")
    assert invented(api) == []


def test_nothing_is_invented_outside_a_rehearsal_or_in_a_copied_project(plain):
    assert is_missing(plain, "vendor/family/appliance")
    plain.world.begin_rehearsal(copied={"copied"})
    assert is_missing(plain, "copied/family/appliance")
    with pytest.raises(RefusedError, match="404"):
        plain.insert(f"{ZONE}/disks", name="d", sourceImage=path("copied/appliance"))


def test_every_way_to_an_unknown_image_invents_the_same_one(api):
    image = api.get(path("vendor/family/appliance"))
    assert "architecture" not in image  # So it boots on any machine.
    assert api.get(relative(image["selfLink"])) == image
    assert api.get(f"projects/vendor/{ZONE}/imageFamilyViews/appliance")["image"] == image
    boot = {"boot": True, "initializeParams": {"sourceImage": path("vendor/family/appliance")}}
    api.insert(f"{ZONE}/instances", **vm_body("lone", disks=[boot]))
    (member,) = ManagedGroup.create(api, template=api.template(disks=[boot]), targetSize=1).vms()
    assert {api.get(f"{ZONE}/disks/{name}")["sourceImageId"] for name in ("lone", member)} == {image["id"]}
    api.insert(f"{ZONE}/disks", name="own", sourceImage="global/images/golden")
    assert invented(api) == [path("p/golden"), path("vendor/family/appliance")]
    assert api.names("global/images") == []


def test_a_search_for_a_short_public_name_finds_nothing_in_the_own_project(api):
    public = ("debian-12", "cos-stable", "ubuntu-2204-lts", "rocky-linux-9", "debian-12-bookworm-v20250311")
    misspelt = ("debian-21", "debain-12", "debian12", "ubuntu-2404-lts", "ubuntu-2204-lst", "cos-stabel", "rehl-9")
    for name in (*public, *misspelt):
        assert is_missing(api, f"p/{name}")
        assert is_missing(api, f"p/family/{name}")
    for name in ("debian-12-hardened", "my-ubuntu-2204", "cms", "windows-2022-db", "pytorch-2"):
        assert api.get(path(f"p/{name}"))["name"] == name
    assert api.get(path("corp-images/family/debian-12"))["family"] == "debian-12"


def test_a_real_image_takes_the_place_of_an_invented_one(api):
    earlier = api.get(path("p/family/app"))
    api.get(path("p/app-1"))
    real = api.get(api.insert("global/images", name="app-1", family="app", diskSizeGb="30"))
    assert real["diskSizeGb"] == "30"
    assert api.get(path("p/family/app")) == real
    assert is_missing(api, "p/app"), "a short name has to lead on to the family"
    api.write("DELETE", "global/images/app-1")
    assert is_missing(api, "p/app-1")
    assert api.get(path("p/family/app")) == earlier


def test_a_family_that_the_run_emptied_stays_empty(api):
    api.write("DELETE", api.insert("global/images", name="app-1", family="app"))
    assert is_missing(api, "p/family/app")
