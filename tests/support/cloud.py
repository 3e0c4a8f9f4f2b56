"""The emulator's world as seen from outside Terraform, and changes made behind its back."""

import json
import urllib.error
import urllib.request

from tests.support.terraform import PROJECT, REGION, ZONE

IN_ZONE, IN_REGION = f"zones/{ZONE}", f"regions/{REGION}"


class Cloud:
    """Paths start below the project: "zones/us-central1-a/instances/db-1"."""

    def __init__(self, emulator):
        self._emulator = emulator

    def request(self, method, path, body=None, version="v1"):
        base = self._emulator.endpoint.replace("/v1/", f"/{version}/")
        url = base + (path if path.startswith("projects/") else f"projects/{PROJECT}/{path}")
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
        try:
            with urllib.request.urlopen(request) as response:
                return json.load(response)
        except urllib.error.HTTPError as failure:
            with failure:
                if failure.code == 404 and method == "GET":
                    return None
                raise AssertionError(f"{method} {path}: {failure.read().decode()}") from None

    def get(self, path, version="v1"):
        """The resource once everything has settled, or None."""
        self._emulator.settle()
        return self.request("GET", path, version=version)

    def write(self, method, path, body=None, version="v1"):
        operation = self.request(method, path, body, version)
        self._emulator.settle()
        finished = self.request("GET", "projects/" + operation["selfLink"].partition("/projects/")[2])
        assert "error" not in finished, finished["error"]

    def vms(self):
        """Every VM by name."""
        found, token = {}, ""
        while token is not None:
            page = self.get(f"aggregated/instances?pageToken={token}")
            found |= {vm["name"]: vm for scope in page["items"].values() for vm in scope.get("instances", [])}
            token = page.get("nextPageToken")
        return found

    def vm_ids(self):
        return {name: vm["id"] for name, vm in self.vms().items()}

    def calls(self, method):
        """The recorded calls of a method such as "createInstances" or "disks.insert", zonal and regional alike."""
        return [call for call in self._emulator.calls if (call.method_id or "").lower().endswith(method.lower())]
