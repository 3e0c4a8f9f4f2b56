"""Routing, request checking, versions, operations and injected faults."""

import uuid

import pytest

from gcefleet.emulator.background import BackgroundEmulator
from gcefleet.emulator.discovery import VERSIONS, load
from gcefleet.emulator.services import handlers
from gcefleet.emulator.world import World
from tests.emulator.support import REGION, ZONE, Client, RefusedError, relative, vm_properties

POLICIES = f"{REGION}/resourcePolicies"
NEAR = {"collocation": "COLLOCATED", "maxDistance": 2}


@pytest.mark.parametrize("version", VERSIONS)
def test_every_served_method_is_reached_by_its_own_path(version):
    api = load(version)
    served = [api.methods[method_id] for method_id in handlers(World()) if method_id in api.methods]
    assert len(served) > 100
    assert [api.route(method.verb, method.path)[0] for method in served] == served


def test_missing_resource_has_googles_error_shape(api):
    with pytest.raises(RefusedError) as refusal:
        api.get(f"{ZONE}/instances/x")
    message = "The resource 'projects/p/zones/us-central1-a/instances/x' was not found"
    entry = {"message": message, "domain": "global", "reason": "notFound"}
    assert refusal.value.document == {"error": {"code": 404, "message": message, "errors": [entry]}}


@pytest.mark.parametrize(
    ("path", "refusal"),
    [
        ("global/interconnects", r"501 .*interconnects\.list"),
        ("global/nothing", "404"),
        ("zones/mars-1a/instances", "400 .*Unknown zone"),
        ("zones/mars-1a", "404"),
        ("projects/P%FF/global/networks", "400 .*project"),
    ],
)
def test_paths_that_cannot_be_served(api, path, refusal):
    with pytest.raises(RefusedError, match=refusal):
        api.get(path)


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        (b"{", "parseError"),
        (b'"\xff"', "parseError"),
        pytest.param(b"[" * 100_000, "parseError", id="deep"),
        pytest.param(b" " * (16 * 2**20 + 1), "413", id="huge"),
        (b"", "Required field 'resource'"),
        ([], "Expected an object"),
        ({"name": "UPPER"}, "resource.name.*regex"),
        ({"name": "a", "groupPlacementPolicy": {"vmCount": "many"}}, "vmCount.*integer"),
        ({"name": "a", "groupPlacementPolicy": {"vmCount": 2**40}}, "vmCount.*integer"),
        ({"name": "a", "groupPlacementPolicy": {"collocation": "NEAR"}}, "collocation.*COLLOCATED"),
        ({"name": "a", "colour": "red"}, "Unknown name .colour"),
        ({"name": "a", "groupPlacementPolicy": NEAR}, "only the beta API"),
    ],
)
def test_bad_bodies(api, body, refusal):
    with pytest.raises(RefusedError, match=refusal):
        api.call("POST", POLICIES, body)


def test_unknown_fields_are_logged_and_ignored_unless_strict(caplog):
    with BackgroundEmulator() as emulator, Client(emulator) as api, Client(emulator, "beta") as beta:
        policy = api.insert(POLICIES, name="a", groupPlacementPolicy=NEAR)
        assert beta.get(policy)["groupPlacementPolicy"] == {"collocation": "COLLOCATED"}
    assert "maxDistance" in caplog.text


def test_v1_hides_beta_fields_and_links_follow_the_version(api, beta):
    text = "https://www.googleapis.com/compute/beta/projects/p/global/networks/default"
    policy = beta.insert(POLICIES, name="a", description=text, groupPlacementPolicy=NEAR)
    assert beta.get(policy)["groupPlacementPolicy"] == NEAR
    assert "/compute/beta/" in beta.get(policy)["selfLink"]
    seen = api.get(policy)
    assert seen["groupPlacementPolicy"] == {"collocation": "COLLOCATED"}
    assert seen["selfLink"] == f"https://www.googleapis.com/compute/v1/projects/p/{policy}"
    assert seen["description"] == text


def test_empties_are_not_stored_and_int64_becomes_text(api):
    scheduling = {"nodeAffinities": [None], "provisioningModel": "", "localSsdRecoveryTimeout": {"seconds": 3600}}
    properties = api.get(api.template(scheduling=scheduling, labels={}, minCpuPlatform=""))["properties"]
    assert not {"labels", "minCpuPlatform"} & properties.keys()
    assert "nodeAffinities" not in properties["scheduling"]
    assert properties["scheduling"]["localSsdRecoveryTimeout"] == {"seconds": "3600"}


def test_operation_runs_until_somebody_waits(api):
    operation = api.call("POST", "global/instanceTemplates", {"name": "t", "properties": vm_properties()})
    assert (operation["status"], operation["operationType"]) == ("RUNNING", "compute.instanceTemplates.insert")
    assert api.get("global/operations")["items"][0]["status"] == "RUNNING"
    done = api.get(relative(operation["selfLink"]))
    assert (done["status"], done["progress"]) == ("DONE", 100)
    assert done["targetId"] == api.get("global/instanceTemplates/t")["id"]


def test_delete_takes_effect_when_its_operation_ends(api):
    policy = api.insert(POLICIES, name="a")
    operation = api.call("DELETE", policy)
    with pytest.raises(RefusedError, match="resourceNotReady"):
        api.call("DELETE", policy)
    api.wait(operation)
    assert api.names(POLICIES) == []


def test_request_id_makes_a_repeat_harmless(api):
    request_id = str(uuid.uuid4())
    first, second = (api.call("POST", POLICIES, {"name": "a"}, requestId=request_id) for _ in range(2))
    assert (second["name"], second["clientOperationId"]) == (first["name"], request_id)
    with pytest.raises(RefusedError, match="409 alreadyExists"):
        api.call("POST", POLICIES, {"name": "a"}, requestId=uuid.uuid4())
    with pytest.raises(RefusedError, match="UUID"):
        api.call("POST", POLICIES, {"name": "b"}, requestId=uuid.UUID(int=0))


def test_calls_are_recorded_as_sent(emulator, api):
    api.call("POST", POLICIES, {"name": "a", "description": ""}, alt="json")
    [call] = emulator.calls
    assert (call.method_id, call.version, call.http_method) == ("resourcePolicies.insert", "v1", "POST")
    assert (call.path, call.status) == (f"/compute/v1/projects/p/{POLICIES}", 200)
    assert (call.query, call.body) == ({"alt": "json"}, {"name": "a", "description": ""})


@pytest.mark.parametrize(("when", "made"), [("before", ["a", "c"]), ("after", ["a", "b", "c"])])
def test_injected_refusal(emulator, api, when, made):
    emulator.fail("resourcePolicies.insert", 503, "backendError", "Down.", skip=1, when=when)
    api.insert(POLICIES, name="a")
    with pytest.raises(RefusedError, match="503 backendError: Down"):
        api.insert(POLICIES, name="b")
    api.insert(POLICIES, name="c")
    assert api.names(POLICIES) == made


def test_injected_operation_error(emulator, api):
    emulator.fail(None, 403, "quotaExceeded", "No quota.", when="operation")
    assert api.names(POLICIES) == []
    operation = api.wait(api.call("POST", POLICIES, {"name": "a"}))
    assert operation["error"] == {"errors": [{"code": "QUOTA_EXCEEDED", "message": "No quota."}]}
    assert (operation["httpErrorStatusCode"], operation["httpErrorMessage"]) == (403, "FORBIDDEN")
    assert api.names(POLICIES) == []


def test_fault_on_a_misspelt_method_is_refused(emulator):
    with pytest.raises(ValueError, match="no method"):
        emulator.fail("instances.gett")
