import json

import pytest

from gcefleet.commands.status.report import StatusError
from gcefleet.commands.status.target import find_target
from tests.support.cloud import IN_REGION
from tests.support.terraform import PROJECT, REGION, ZONE

LOOPBACK = "http://127.0.0.1:1"


def test_a_name_that_two_groups_have_needs_a_location(fleet, monkeypatch):
    path = fleet.group("web", 0)
    fleet.group("web", 0, IN_REGION)
    assert f"Give one of: {REGION}/web, {ZONE}/web." in fleet.run("web").stderr
    assert f"Did you mean {ZONE}/web, {REGION}/web?" in fleet.run("wbe").stderr
    assert "no managed group web in us-east1-b" in fleet.run("us-east1-b/web").stderr

    def location(*arguments):
        (group,) = fleet.json(*arguments)["groups"]
        return group["location"]

    assert location("web", "--region", REGION) == location(f"{REGION}/web") == REGION
    assert location("web", "--zone", ZONE) == location(path) == ZONE
    assert location(f"https://www.googleapis.com/compute/v1/projects/{PROJECT}/{path}") == ZONE
    monkeypatch.setenv("GOOGLE_ZONE", ZONE)
    assert location("web") == ZONE
    assert len(fleet.json()["groups"]) == 2

    fleet.control("fault", method="*.aggregatedList", status=403, reason="forbidden", message="No.")
    assert location("web") == ZONE


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("a/../b", "p", None, None), "does not name a managed group"),
        (("", "p", None, None), "does not name a managed group"),
        ((None, None, None, None), "No project is set"),
        ((None, "", None, None), "--project is empty"),
        ((None, "p", REGION, None), "--zone takes a zone"),
        ((None, "p", ZONE, "us-east1"), "is not in the region"),
        ((f"projects/q/zones/{ZONE}/instanceGroupManagers/a", "p", None, None), "but --project says p"),
    ],
)
def test_a_mistake_is_named(arguments, complaint):
    with pytest.raises(StatusError, match=complaint):
        find_target(*arguments, LOOPBACK)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_project_comes_from_the_key_or_else_from_gcloud(tmp_path, monkeypatch, encoding):
    (tmp_path / "configurations").mkdir()
    (tmp_path / "active_config").write_text("work\r\n", encoding)
    (tmp_path / "configurations/config_work").write_text("[core]\r\nproject = of-gcloud\r\n", encoding)
    (tmp_path / "key.json").write_text(json.dumps({"project_id": "of-key"}), encoding)
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    assert find_target(None, None, None, None, None).project == "of-key"
    assert find_target(None, None, None, None, LOOPBACK).project == "of-gcloud"


def test_a_wrong_path_in_the_endpoint_ends_even_a_watch(fleet, emulator):
    result = fleet.watch([], f"{ZONE}/web", "--endpoint", f"{emulator.endpoint}typo/")
    assert result.exit_code == 1
    assert "is the API's root" in result.stderr


@pytest.mark.long
def test_a_closed_port_gets_advice(fleet, closed_port):
    result = fleet.watch([], "--endpoint", f"http://127.0.0.1:{closed_port}")
    assert result.exit_code == 1
    assert "connection refused. Check --endpoint" in result.stderr
