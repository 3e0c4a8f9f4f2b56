"""VMs that stand alone, for tests."""

from tests.emulator.support import BOOT_DISK, ZONE, relative

SCRATCH = {"type": "SCRATCH", "autoDelete": True, "initializeParams": {"diskType": f"{ZONE}/diskTypes/local-ssd"}}
TERMINATE = {"onHostMaintenance": "TERMINATE"}


def machine(name):
    return f"{ZONE}/machineTypes/{name}"


def gpus(name, count=1):
    return [{"acceleratorType": f"{ZONE}/acceleratorTypes/{name}", "acceleratorCount": count}]


def vm_body(name="vm", shape="n2-standard-2", **fields):
    return {"name": name, "machineType": machine(shape), "disks": [BOOT_DISK], "networkInterfaces": [{}]} | fields


def error_code(operation):
    return operation["error"]["errors"][0]["code"]


class Vm:
    def __init__(self, api, path):
        self.api = api
        self.path = path

    @classmethod
    def create(cls, api, **fields):
        return cls(api, api.insert(f"{ZONE}/instances", **vm_body(**fields)))

    def __getitem__(self, field):
        return self.get()[field]

    def get(self):
        return self.api.get(self.path)

    def do(self, verb, body=None, **query):
        return self.api.write("POST", f"{self.path}/{verb}", body, **query)

    def put(self, changes, **query):
        return self.api.write("PUT", self.path, self.get() | changes, **query)

    def nic(self):
        return self["networkInterfaces"][0]

    def patch_nic(self, **fields):
        body = {"fingerprint": self.nic()["fingerprint"]} | fields
        return self.api.write("PATCH", f"{self.path}/updateNetworkInterface", body, networkInterface="nic0")

    def boot_disk(self):
        return self.api.get(relative(self["disks"][0]["source"]))
