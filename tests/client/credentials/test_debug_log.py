import json
import logging

import pytest

from gcefleet.client.traffic_log import Redactor
from gcefleet.terraform.plugin import server
from tests.client.fake import PATH, Answer, api, operation

SCRIPT = "#!/bin/sh\nexport KEY=hunter2\n"
ITEMS = {"items": [{"key": "shown", "value": SCRIPT}]}


@pytest.mark.parametrize(
    "body",
    [
        ITEMS,
        {"properties": {"metadata": ITEMS}},
        {"commonInstanceMetadata": ITEMS},
        {"perInstanceConfigs": [{"preservedState": {"metadata": {"shown": SCRIPT, "items": "hunter2"}}}]},
        {"allInstancesConfig": {"properties": {"metadata": {"shown": SCRIPT, "key": "hunter2"}}}},
        {"partnerMetadata": {"shown": {"entries": {"items": [{"a": "hunter2"}]}}}},
        {"diskEncryptionKey": {"rawKey": "hunter2", "rsaEncryptedKey": "hunter2", "kmsKeyName": "shown"}},
        {"privateKey": "hunter2", "password": "hunter2", "accessToken": "hunter2", "nextPageToken": "shown"},
        {"gceContainerDeclarationMetadataValue": "hunter2", "name": "shown"},
        {"error": {"message": "Invalid value for field 'resource.shown.metadata.items[0].value': 'hunter2...'."}},
    ],
)
def test_secrets_are_hidden_and_the_rest_is_kept(body):
    before = json.dumps(body)
    logged = json.dumps(Redactor().hide(body))
    assert "hunter2" not in logged
    assert "shown" in logged
    assert json.dumps(body) == before


async def test_a_later_answer_that_quotes_a_secret(caplog):
    caplog.set_level(logging.DEBUG, "gcefleet")
    warning = {"message": "Odd line export KEY=hunter2 from hunter2-token \x1b[31m"}
    answers = operation("RUNNING"), Answer(502, "hunter2"), operation("DONE", warnings=[warning])
    async with api(*answers, access_token="hunter2-token") as (compute, fake):
        await compute.write("POST", f"{PATH}/setMetadata", ITEMS)
    assert b"hunter2" in fake.seen[0].body
    assert "Odd line (hidden) from (hidden)" in caplog.text
    assert "hunter2" not in caplog.text
    assert all(message.isprintable() for message in caplog.messages)


async def test_nothing_is_prepared_while_the_log_is_off(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "gcefleet")
    monkeypatch.delattr(Redactor, "hide")
    async with api({"name": "n"}) as (compute, _):
        assert await compute.get(PATH) == {"name": "n"}


@pytest.mark.parametrize(
    ("general", "provider", "shown"),
    [
        ("", "", False),
        ("debug", "", True),
        ("JSON", "", True),
        ("INFO", "", False),
        ("", "TRACE", True),
        ("TRACE", "off", False),
    ],
)
def test_levels(monkeypatch, general, provider, shown):
    monkeypatch.setenv("TF_LOG", general)
    monkeypatch.setenv("TF_LOG_PROVIDER", provider)
    assert (server.log_level() == logging.DEBUG) == shown
