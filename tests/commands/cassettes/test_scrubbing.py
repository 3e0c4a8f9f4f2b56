import json

import pytest

from gcefleet.commands.cassettes.scrubbing import Scrubber

ITEMS = {"items": [{"key": "motd", "value": "hunter2"}]}
SCRIPT = "#!/bin/sh\nexport DB_PW=hunter2 && serve --on us-central1-a\n"


@pytest.mark.parametrize(
    "body",
    [
        ITEMS,
        {"metadata": ITEMS},
        {"commonInstanceMetadata": ITEMS},
        {"items": {"zones/z": {"instances": [{"metadata": ITEMS}]}}},
        {"properties": {"metadata": ITEMS | {"fingerprint": "hunter2", "kind": "compute#metadata"}}},
        {"instances": [{"preservedState": {"metadata": {"a": "hunter2"}}}]},
        {"allInstancesConfig": {"properties": {"metadata": {"kind": "hunter2"}}}},
        {"preservedStateFromConfig": {"metadata": {"items": "hunter2", "created-by": "hunter2"}}},
        {"metadata": {"kind": "compute#metadata", "items": {"a": "hunter2"}}},
        {"partnerMetadata": {"ns": {"entries": {"a": [{"b": "hunter2"}], "pin": 424242}}}},
        {"queryValue": ITEMS, "variableValue": "hunter2"},
        {"contents": "hunter2"},
        {"diskEncryptionKey": {"rawKey": "hunter2", "sha256": "hunter2"}},
        {"md5AuthenticationKeys": [{"name": "a", "key": "hunter2"}]},
        {"customRequestHeaders": ["X-Key: hunter2"], "headerValue": "hunter2"},
        '{"metadata": {"a": "hunter2"',
    ],
    ids=str,
)
def test_no_carrier_shows_a_value_or_its_digest(body):
    scrubbed = json.dumps(Scrubber().scrub(body))
    assert "hunter2" not in scrubbed
    assert "424242" not in scrubbed


def test_what_only_looks_like_a_carrier_stays():
    link = "projects/1/zones/z/instanceGroupManagers/g"
    body = {
        "logConfig": {"metadata": "INCLUDE_ALL_METADATA"},
        "metadata": {"kind": "compute#metadata", "items": [{"key": "created-by", "value": link}]},
        "error": {"details": [{"metadatas": {"zone": "us-central1-a"}}]},
    }
    assert Scrubber().scrub(body) == body


def test_a_value_that_is_easy_to_guess_does_not_give_its_equal_away():
    hidden = Scrubber().scrub({"metadata": {"user": "postgres", "pw": "postgres"}})["metadata"]
    assert hidden["user"] != hidden["pw"]


@pytest.mark.parametrize(
    "error",
    [
        {"message": f"Cannot run {SCRIPT}"},
        {"message": f"Cannot run {json.dumps(SCRIPT)}"},
        {"message": "Cannot run export DB_PW=hunter2 && se..."},
        {"message": "Cannot run '...PW=hunter2 &...'."},
        {"message": "Invalid value for field 'resource.metadata.items[0].value': 'never sent hunter3'."},
        {"message": "The PIN '4242' is short."},
        {"errors": [{"errorDetails": [{"errorInfo": {"metadatas": {"given": SCRIPT}}}]}]},
    ],
    ids=range(7),
)
def test_an_error_does_not_give_a_value_away(error):
    scrubber = Scrubber()
    scrubber.scrub({"metadata": {"startup-script": SCRIPT, "pin": "4242"}})
    scrubbed = json.dumps(scrubber.scrub({"error": error}))
    assert "hunter" not in scrubbed
    assert "4242" not in scrubbed


def test_an_error_keeps_the_names_and_links_that_a_provider_reads():
    scrubber = Scrubber()
    scrubber.scrub({"name": "worker-0", "metadata": {"host": "worker-0", "zone": "us-central1-a", "script": SCRIPT}})
    error = {"error": {"message": "'worker-0' is used by 'projects/p/zones/us-central1-a/instances/db'"}}
    assert scrubber.scrub(error) == error
