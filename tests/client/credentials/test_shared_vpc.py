"""Links into a host project stay there, from the request to the next plan."""

import pytest

from tests.support.template_configs import DEBIAN, KINDS, template
from tests.support.terraform import REGION

NETWORK = "projects/host-project/global/networks/shared"
SUBNETWORK = f"projects/host-project/regions/{REGION}/subnetworks/apps"
URL = f"https://www.googleapis.com/compute/v1/{SUBNETWORK}"


@pytest.fixture(autouse=True)
def _host(cloud):
    cloud.write("POST", NETWORK.rpartition("/")[0], {"name": "shared", "autoCreateSubnetworks": False})
    cloud.write(
        "POST", SUBNETWORK.rpartition("/")[0], {"name": "apps", "network": NETWORK, "ipCidrRange": "10.9.0.0/24"}
    )


def vm(**more):
    boot = [{"initialize_params": [{"image": DEBIAN}]}]
    return {"name": "vm", "machine_type": "n2-standard-2", "boot_disk": boot} | more


@pytest.mark.parametrize("kind", [*KINDS, "instance"])
@pytest.mark.parametrize(
    "nic",
    [
        {"subnetwork": "apps", "subnetwork_project": "host-project"},
        {"subnetwork": URL},
        {"subnetwork": SUBNETWORK, "network": NETWORK},
    ],
    ids=["name", "url", "paths"],
)
def test_an_interface(driver, kind, nic):
    made = driver.create(kind, **(vm if kind == "instance" else template)(network_interface=[nic]))
    [found] = made["network_interface"]
    assert (found["subnetwork"], found["subnetwork_project"]) == (URL, "host-project")
    assert found["network"].endswith(NETWORK)
    assert made.plan().action == "no-op"


@pytest.mark.parametrize("link", [SUBNETWORK, URL])
def test_an_address(driver, link):
    address = driver.create("address", name="db", address_type="INTERNAL", subnetwork=link)
    assert (address["subnetwork"], address["address"][:7]) == (URL, "10.9.0.")
    assert address.plan().action == "no-op"
