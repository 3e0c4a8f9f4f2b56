"""IAM policies of single resources. They are kept and checked, but nobody is authenticated, so they deny nothing."""

import re

from gcefleet.emulator.documents import Json, fingerprint, pick
from gcefleet.emulator.errors import ApiError, invalid
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.services.service import Request, Service
from gcefleet.emulator.services.stored import STORED

_VERSIONS = (0, 1, 3)
_MAX_PRINCIPALS = 1500
_ROLE = re.compile(r"(?:(?:projects|organizations)/[^/]+/)?roles/[\w.]+")
_PRINCIPAL = re.compile(
    r"allUsers|allAuthenticatedUsers|(?:user|serviceAccount|group|domain|deleted|principal|principalSet):\S+"
)
_STANDARD_BASE64 = str.maketrans("-_", "+/")  # An etag is bytes, which a client may send back in either alphabet.
_PERMISSION = re.compile(r"compute\.\w+\.\w+")


class IamPolicies(Service):
    names = (
        *("addresses", "globalAddresses", "autoscalers", "regionAutoscalers", "disks", "regionDisks", "firewalls"),
        *("healthChecks", "regionHealthChecks", "httpHealthChecks", "images", "instances", "instanceTemplates"),
        *("instanceGroups", "regionInstanceGroups", "instanceGroupManagers", "regionInstanceGroupManagers"),
        *("networks", "reservations", "resourcePolicies", "snapshots", "subnetworks", "targetPools"),
        "httpsHealthChecks",
        *(name for service in STORED for name in service.names),
    )
    verbs = ("getIamPolicy", "setIamPolicy", "testIamPermissions")

    def get_iam_policy(self, request: Request) -> Json:
        policy = self._policy(self.store.get(request.target))
        version = request.query.get("optionsRequestedPolicyVersion", 0)
        if version not in _VERSIONS:
            raise invalid("optionsRequestedPolicyVersion", version, "Must be 0, 1 or 3.")
        if version < policy["version"] == 3:
            raise invalid("optionsRequestedPolicyVersion", version, "A policy with conditions needs version 3.")
        return policy

    def set_iam_policy(self, request: Request) -> Json:
        resource = self.world.lookup(request.target)
        current = self._policy(resource)
        # Older clients send the bindings and the etag beside the policy.
        wanted = Fields(pick(request.body, "bindings", "etag") | request.body.get("policy", {}), "resource.policy")
        conditional = _check(wanted)
        if wanted.get("etag", current["etag"]).translate(_STANDARD_BASE64) != current["etag"]:
            raise ApiError(409, "aborted", "There were concurrent policy changes. Read the policy and try again.")
        policy = pick(wanted.document, "bindings", "auditConfigs") | {"version": 3 if conditional else 1}
        policy["etag"] = fingerprint([current["etag"], policy]).translate(_STANDARD_BASE64)
        self.world.iam_policies[resource["id"]] = policy
        return policy

    def test_iam_permissions(self, request: Request) -> Json:
        self.store.get(request.target)
        asked = request.body.get("permissions", [])
        for permission in asked:
            if not _PERMISSION.fullmatch(permission):
                raise invalid(
                    "resource.permissions", permission, "Must be a permission of Compute Engine, without '*'."
                )
        return {"permissions": asked}

    def _policy(self, resource: Json) -> Json:
        return self.world.iam_policies.get(resource["id"], {"version": 1, "etag": "ACAB"})


def _check(policy: Fields) -> bool:
    """Returns whether it has conditions."""
    policy.refuse("version", policy.get("version", 0) not in _VERSIONS, "Must be 0, 1 or 3.")
    bindings = policy.each("bindings")
    for binding in bindings:
        binding.refuse("role", not _ROLE.fullmatch(binding.need("role")), "Must name a role, as in roles/viewer.")
        for member in binding.need("members"):
            if not _PRINCIPAL.fullmatch(member):
                raise invalid(f"{binding.path}.members", member, "Must start with its type, as in user:.")
    principals = sum(len(binding.get("members")) for binding in bindings)
    policy.refuse("bindings", principals > _MAX_PRINCIPALS, f"At most {_MAX_PRINCIPALS} principals are allowed.")
    conditional = any(binding.get("condition") for binding in bindings)
    policy.refuse("version", conditional and policy.get("version") != 3, "A policy with conditions needs version 3.")
    return conditional
