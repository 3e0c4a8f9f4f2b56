"""The forms of the values that other resources consume, by type and by the attribute's name.

A text is a template over the resource's own attributes and the facts of `values.Maker`. `:last` takes the last segment.
"""

import base64
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

Form: TypeAlias = object | Callable[[Mapping[str, Any]], object]

_API = "https://www.googleapis.com"
_ROBOT = "service-{project_number}@gcp-sa-%s.iam.gserviceaccount.com"
_MEMBER = "serviceAccount:{email}"

# The start of a type's name that is no part of its collection's.
SERVICE = re.compile(
    r"^(compute(_region|_global)?|(network|cloud|service)_[a-z]+|[a-z]+_(manager|registry|access|config|dr)|[a-z]+)"
    r"(_v\d)?_"
)


def _email(own: Mapping[str, Any]) -> str:
    """The data source takes an id, an address or a whole name."""
    account = own["account_id"].rpartition("/")[2]
    domain, _, project = own["project"].rpartition(":")
    return (
        account if "@" in account else f"{account}@{'.'.join(filter(None, (project, domain)))}.iam.gserviceaccount.com"
    )


def _key(own: Mapping[str, Any]) -> str:
    """A key ring may also be written PROJECT/LOCATION/NAME or LOCATION/NAME."""
    ring, parts = own["key_ring"], [own["project"], *own["key_ring"].split("/")]
    if len(parts) in (3, 4):
        ring = "projects/{}/locations/{}/keyRings/{}".format(*parts[-3:])
    return f"{ring}/cryptoKeys/{own['name']}"


def _key_file(own: Mapping[str, Any]) -> str:
    """Configurations decode it and pick its fields. It holds no key."""
    fields = {
        "type": "service_account",
        "project_id": own["project"],
        "private_key_id": own["hex"],
        "private_key": "mock-private-key",
        "client_email": own["service_account_id"].rpartition("/")[2],
        "client_id": own["digits"],
    }
    return base64.b64encode(json.dumps(fields).encode()).decode()


def _numbered(collection: str) -> dict[str, Form]:
    return {"name": "{digits}", "id": f"{collection}/{{name}}", "namespaced_name": "{parent:last}/{short_name}"}


_FOLDER: dict[str, Form] = {"name": "folders/{folder_id}", "id": "{name}"}
_SECRET_VERSION = "projects/{project_number}/secrets/{secret:last}/versions/{version}"

# Without `google_`. A data source has the forms of the resource of its name.
BY_TYPE: dict[str, dict[str, Form]] = {
    "active_folder": _FOLDER,
    "artifact_registry_repository": {
        "name": "{repository_id}",
        "id": "projects/{project}/locations/{location}/repositories/{repository_id}",
        "registry_uri": "{location}-docker.pkg.dev/{project}/{repository_id}",
    },
    "bigquery_dataset": {"id": "projects/{project}/datasets/{dataset_id}"},
    "billing_account": {
        "id": lambda own: (own.get("billing_account") or "000000-000000-000000").rpartition("/")[2],
        "name": "billingAccounts/{id}",
        "open": True,
    },
    "certificate_manager_dns_authorization": {
        "dns_resource_record": lambda own: [
            {"name": f"_acme-challenge.{own['domain']}.", "type": "CNAME", "data": f"{own['uuid']}.invalid."}
        ],
    },
    "client_openid_userinfo": {"email": "rehearsal@example.com", "id": "{email}"},
    "compute_firewall_policy": {
        "name": "{digits}",
        "firewall_policy_id": "{name}",
        "id": "locations/global/firewallPolicies/{name}",
    },
    "dns_managed_zone": {
        "id": "projects/{project}/managedZones/{name}",
        "dns_name": "{name}.example.com.",
        "name_servers": [f"ns-cloud-a{number}.googledomains.com." for number in range(1, 5)],
    },
    "folder": _FOLDER | {"folder_id": lambda own: (own.get("folder") or own["digits"]).rpartition("/")[2]},
    "kms_crypto_key": {"id": _key, "purpose": "ENCRYPT_DECRYPT"},
    "kms_crypto_key_version": {"name": "{crypto_key}/cryptoKeyVersions/1", "id": "{name}", "state": "ENABLED"},
    "kms_key_handle": {"kms_key": "projects/{project}/locations/{location}/keyRings/autokey/cryptoKeys/{name}"},
    "kms_key_ring": {"id": "projects/{project}/locations/{location}/keyRings/{name}"},
    "logging_project_sink": {
        "id": "projects/{project}/sinks/{name}",
        "writer_identity": "serviceAccount:" + _ROBOT % "logging",
    },
    "monitoring_notification_channel": {"name": "projects/{project}/notificationChannels/{digits}", "id": "{name}"},
    "netblock_ip_ranges": {
        "cidr_blocks": ["192.0.2.0/24", "2001:db8::/32"],
        "cidr_blocks_ipv4": ["192.0.2.0/24"],
        "cidr_blocks_ipv6": ["2001:db8::/32"],
    },
    "network_connectivity_hub": {"id": "projects/{project}/locations/global/hubs/{name}"},
    "network_connectivity_internal_range": {"id": "projects/{project}/locations/global/internalRanges/{name}"},
    "organization": {
        "org_id": lambda own: (own.get("organization") or own["digits"]).rpartition("/")[2],
        "name": "organizations/{org_id}",
        "id": "{name}",
        "domain": "example.com",
    },
    "organization_iam_custom_role": {"name": "organizations/{org_id}/roles/{role_id}", "id": "{name}"},
    "project": {
        "project_id": "{project}",
        "name": "{project}",
        "number": "{project_number}",
        "id": "projects/{project}",
        "folder_id": "",
        "billing_account": "000000-000000-000000",
    },
    "project_iam_custom_role": {"name": "projects/{project}/roles/{role_id}", "id": "{name}"},
    "project_service": {"id": "{project}/{service}"},
    "project_service_identity": {
        "email": lambda own: (_ROBOT % own["service"].partition(".")[0]).format_map(own),
        "member": _MEMBER,
    },
    "pubsub_subscription": {"id": "projects/{project}/subscriptions/{name}"},
    "pubsub_topic": {"id": "projects/{project}/topics/{name}"},
    "redis_instance": {"port": 6379},
    "secret_manager_secret": {
        "id": "projects/{project}/secrets/{secret_id}",
        "name": "projects/{project_number}/secrets/{secret_id}",
    },
    "secret_manager_secret_version": {"version": "1", "name": _SECRET_VERSION, "id": "{name}"},
    "secret_manager_secret_version_access": {"version": "1", "name": _SECRET_VERSION, "id": "{name}"},
    "service_account": {
        "email": _email,
        "member": _MEMBER,
        "name": "projects/{project}/serviceAccounts/{email}",
        "id": "{name}",
        "unique_id": lambda own: f"1{int(own['hex'], 16) % 10**20:020}",
    },
    "service_account_key": {"name": "{service_account_id}/keys/{hex}", "id": "{name}", "private_key": _key_file},
    "service_networking_connection": {
        "peering": lambda own: own["service"].replace(".", "-"),
        "id": "{network}:{service}",
    },
    "sql_database_instance": {"id": "{name}", "connection_name": "{project}:{region}:{name}"},
    "storage_bucket": {"id": "{name}", "url": "gs://{name}", "self_link": _API + "/storage/v1/b/{name}"},
    "storage_bucket_object": {
        "id": "{bucket}-{name}",
        "output_name": "{name}",
        "self_link": _API + "/storage/v1/b/{bucket}/o/{name}",
        "media_link": "https://storage.googleapis.com/download/storage/v1/b/{bucket}/o/{name}?alt=media",
    },
    "storage_project_service_account": {
        "email_address": "service-{project_number}@gs-project-accounts.iam.gserviceaccount.com",
        "member": "serviceAccount:{email_address}",
    },
    "tags_tag_key": _numbered("tagKeys"),
    "tags_tag_value": _numbered("tagValues"),
    "vpc_access_connector": {"self_link": "{id}", "state": "READY"},
}

# For a string at any depth, the first that matches its whole name. Hosts are under the reserved domain `invalid`.
BY_NAME = [
    (re.compile(pattern), template)
    for pattern, template in (
        ("project|project_id", "{project}"),
        ("project_number", "{project_number}"),
        ("region|location", "{region}"),
        ("zone", "{zone}"),
        ("name", "mock-{digits}"),
        ("deletion_policy", "DELETE"),
        (r"(\w+_)?state|status", "ACTIVE"),
        (r"\w+_time(stamp)?|time_created|updated|valid_(after|before)", "2026-01-01T00:00:00Z"),
        (r"member|\w+_identity", "serviceAccount:" + _ROBOT % "mock"),
        (r"(\w+_)?(email(_address)?|service_account)", _ROBOT % "mock"),
        (r"(\w+_)?ip(_address(es)?)?|host|endpoint", "{address}"),
        (r"\w*cidr\w*|\w*ip_range", "{range}"),
        # The emulator takes an attachment in another party's project on trust, and has every default network.
        (r"\w*service_attachment\w*", "projects/service-producer/regions/{region}/serviceAttachments/mock-{digits}"),
        (r"(authorized_|private_)?network", "projects/{project}/global/networks/default"),
        ("subnetwork", "projects/{project}/regions/{region}/subnetworks/default"),
        (r"\w*kms_key(_name)?", "projects/{project}/locations/{region}/keyRings/mock/cryptoKeys/mock-{digits}"),
        (r"(\w+_)?(url|uri)", "https://mock-{digits}.invalid"),
        (r"uid|unique_id", "{uuid}"),
        (r"etag|\w*(fingerprint|certificate|_key|ciphertext|md5hash|crc32c)", "{base64}"),
        (r"policy_data", "{{}}"),
        (r"(\w+_)?(id|number|generation)", "{digits}"),
    )
]
