import pytest
from click.testing import CliRunner

from gcefleet.cli.emulator import emulator as command
from gcefleet.emulator.background import BackgroundEmulator
from gcefleet.testing import Emulator
from tests.emulator.lone_vms import TERMINATE
from tests.emulator.support import REGION, ZONE, Client, ManagedGroup, RefusedError, vm_properties
from tests.support.tools import ROOT

EXAMPLE = ROOT / "examples" / "catalog.toml"


def test_a_group_runs_on_what_the_file_adds_and_other_emulators_lack_it(api):
    with BackgroundEmulator(strict=True, catalog=EXAMPLE) as extended, Client(extended) as client:
        source = {"sourceImage": "projects/acme-images/global/images/family/trainer", "diskType": "hyperdisk-next"}
        disks = [{"boot": True, "initializeParams": source}]
        template = client.template(machineType="a9-highgpu-4g", disks=disks, scheduling=TERMINATE)
        extended.set_capacity("antarctica-south1-b", "a9", 0)
        (vm,) = ManagedGroup.create(client, "regions/antarctica-south1", template, targetSize=2).vms().values()
        assert vm["guestAccelerators"][0]["acceleratorType"].endswith("south1-a/acceleratorTypes/nvidia-next")
        assert [disk["diskSizeGb"] for disk in vm["disks"]] == ["80", "375", "375"]
        assert vm["disks"][0]["architecture"] == "ARM64"
        assert client.names("regions/us-central1/zones")[:2] == ["us-central1-a", "us-central1-ai1a"]
    with pytest.raises(RefusedError, match="404"):
        api.get("zones/antarctica-south1-a")
    assert "a9-highgpu-4g" not in api.names(f"{ZONE}/machineTypes", filter="name = a9*")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_from_windows_reads_like_a_clean_one(tmp_path, encoding):
    (path := tmp_path / "catalog.toml").write_text(EXAMPLE.read_text(), encoding, newline="\r\n")
    with BackgroundEmulator(catalog=path) as extended, Client(extended) as client:
        assert client.get(f"{ZONE}/machineTypes/a9-highgpu-4g")["memoryMb"] == 2048 * 1024


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "", "version: is required"),
        ("version = 1", "version = 2\nnews = 1", "version: format 2 needs a newer gcefleet"),
        ("cpus =", "cpu =", "machine_type[0].cpu: unknown key"),
        ("cpus = 192", 'cpus = "192"', "machine_type[0].cpus: expected a whole number"),
        ("memory_gb = 2048", "memory_gb = nan", "machine_type[0].memory_gb: expected"),
        ('accelerator = "nvidia-next"', 'accelerator = "nvidia-nxt"', "did you mean 'nvidia-next'?"),
        ('accelerator = "nvidia-next"', "", "machine_type[0].accelerator: is required"),
        ("antarctica-south1-a", "antarctica-south1", "zones[1]: expected a name such as"),
        ("default_gb = 200", "default_gb = 2", "disk_type[0].default_gb: must lie between"),
        ('"trainer"', '"Trainer/1"', "image_family[0].name: expected lower-case"),
        ("[[disk_type]]", '[[disk_type]]\nname = "hyperdisk-next"\n[[disk_type]]', "is listed twice"),
        ("[[disk_type]]", "[disk_type]", "written [[disk_type]]"),
        ("zones = [", "zones = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(tmp_path, old, new, cause):
    (path := tmp_path / "catalog.toml").write_text(EXAMPLE.read_text().replace(old, new))
    result = CliRunner().invoke(command, ["--port", "0", "--catalog", str(path)])
    (line,) = result.output.splitlines()
    assert result.exit_code == 1
    assert line.startswith(f"Error: {path}: ")
    assert cause in line


@pytest.mark.parametrize(
    ("name", "cpus", "memory", "gpus"),
    [
        ("custom-1-1024", 1, 1024, 0),
        ("e2-custom-medium-6144", 2, 6144, 0),
        ("n2-custom-2-65536-ext", 2, 65536, 0),
        ("g2-custom-24-102400", 24, 102400, 2),
        ("m4-megamem-28", 28, 372 * 1024, 0),
        ("a4x-maxgpu-4g-metal", 144, 960 * 1024, 4),
        ("tpu7x-standard-4t", 224, 960 * 1024, 0),
    ],
)
def test_built_in_shapes(api, name, cpus, memory, gpus):
    shape = api.get(f"{ZONE}/machineTypes/{name}")
    assert (shape["guestCpus"], shape["memoryMb"]) == (cpus, memory)
    assert sum(entry["guestAcceleratorCount"] for entry in shape.get("accelerators", [])) == gpus


def test_impossible_custom_shapes_are_refused(api):
    for name in ("custom-3-3072", "n2-custom-2-1000", "n2-custom-2-65536", "c3-custom-4-8192", "e2-custom-64-65536"):
        body = vm_properties(name="vm", machineType=f"{ZONE}/machineTypes/{name}")
        with pytest.raises(RefusedError, match="does not exist"):
            api.call("POST", f"{ZONE}/instances", body)


def test_a_bulk_insert_leaves_out_an_ai_zone():
    body = {"count": 5, "namePattern": "n-#", "instanceProperties": vm_properties()}
    with Emulator(catalog=str(EXAMPLE)) as extended, Client(extended) as client:
        client.write("POST", f"{REGION}/instances/bulkInsert", body | {"locationPolicy": {"targetShape": "BALANCED"}})
        assert [len(client.names(f"zones/us-central1-{zone}/instances")) for zone in ("a", "ai1a")] == [2, 0]
