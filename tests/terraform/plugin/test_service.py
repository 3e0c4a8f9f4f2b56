import asyncio

import pytest
from grpclib.exceptions import GRPCError

from gcefleet.terraform.plugin import messages
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.interface import Stored
from gcefleet.terraform.values import UNKNOWN, Key, error, warning
from tests.support.plugin_client import PluginClient, complete
from tests.terraform.plugin import toy

ROUTE = "/tfplugin5.Provider/"


def box(**attributes):
    return complete(toy.BOX, {"name": "a"} | attributes)


def start_apply(plugin, **attributes):
    request = pb.ApplyRequest(type_name="toy_box", planned=messages.encode(box(**attributes)))
    return plugin.send(ROUTE + "ApplyResourceChange", request, pb.ApplyResponse)


def test_schemas_arrive_whole(plugin):
    assert plugin.schema() == toy.SCHEMA
    assert plugin.identity_schemas() == toy.IDENTITIES


def test_metadata_names_types_and_capabilities(plugin):
    metadata = plugin.call(ROUTE + "GetMetadata", pb.Empty(), pb.MetadataResponse)
    assert [each.type_name for each in (*metadata.resources, *metadata.data_sources)] == ["toy_box", "toy_greeting"]
    assert metadata.capabilities == pb.Capabilities(plan_destroy=True, get_provider_schema_optional=True)
    assert plugin.call(ROUTE + "GetFunctions", pb.Empty(), pb.Empty).ByteSize() == 0


def test_diagnostics_keep_their_paths(plugin):
    assert plugin.validate_provider({"greeting": ""}) == [warning("Silent", path=("greeting",))]
    assert plugin.validate_data_source("toy_greeting", {"name": ""}) == [error("No name", path=("name",))]
    assert plugin.validate_resource("toy_box", box(lid=[{"labels": {"bad": UNKNOWN}}])) == [
        error("Bad label", "Not that one.", ("lid", 0, "labels", Key("bad")))
    ]


def test_a_data_source_sees_the_configuration(plugin):
    assert plugin.configure({"greeting": "Hello"}, "1.2.3") == []
    assert plugin.read_data_source("toy_greeting", {"name": "Ada"}).stored.state["text"] == "Hello from 1.2.3, Ada"


def test_state_private_data_and_identity_travel_through_a_life(plugin):
    planned = plugin.plan("toy_box", Stored(None), box(), box()).stored
    assert planned == Stored(box(id=UNKNOWN, colour="brown"), b"planned")

    made = plugin.apply("toy_box", None, planned, box()).stored
    assert made == Stored(box(id="a/None", colour="brown"), b"planned, applied", {"name": "a"})
    assert plugin.read("toy_box", made).stored == made
    assert plugin.plan("toy_box", made, box(name="b"), box(name="b")).requires_replace == [("name",)]
    assert plugin.apply("toy_box", made.state, Stored(None), None).stored == Stored(None)


def test_upgrades(plugin):
    assert plugin.upgrade_state("toy_box", 1, box())["colour"] == "upgraded from 1"
    assert plugin.upgrade_identity("toy_box", 0, {"old_name": "a"}) == {"name": "a"}


def test_a_state_without_json_is_explained(plugin):
    response = plugin.call(ROUTE + "UpgradeResourceState", pb.UpgradeRequest(type_name="toy_box"), pb.ValueResponse)
    assert response.diagnostics[0].summary == "State is too old"


def test_a_state_from_before_identities_has_none_to_upgrade(plugin):
    """Terraform asks all the same, if the identity's version is not 0."""
    request = pb.UpgradeRequest(type_name="toy_box", raw=pb.RawState())
    response = plugin.call(ROUTE + "UpgradeResourceIdentity", request, pb.UpgradeIdentityResponse)
    assert response == pb.UpgradeIdentityResponse()


def test_import_by_id_or_identity(plugin):
    assert plugin.import_resource("toy_box", "a").stored.identity == {"name": "a"}
    assert plugin.import_resource("toy_box", "", {"name": "b"}).stored.state["name"] == "b"
    assert plugin.import_resource("toy_box", "missing")[:2] == (Stored(None), [error("No such box")])


def test_an_unknown_type_is_named(plugin):
    request = pb.ConfigRequest(type_name="toy_ball")
    [found] = plugin.call(ROUTE + "ValidateResourceTypeConfig", request, pb.Diagnostics).diagnostics
    assert found.detail == "This provider has no resource type toy_ball."


FAULTS = [("refuse", "Refused"), ("crash", "Unexpected error in the provider"), ("cancel", "Interrupted")]


@pytest.mark.parametrize(("fault", "summary"), FAULTS)
def test_a_failed_read_keeps_what_was_stored(plugin, fault, summary):
    current = Stored(box(fault=f"read:{fault}"), b"private", {"name": "a"})
    outcome = plugin.read("toy_box", current)
    assert outcome.stored == current
    assert [(each.severity, each.summary) for each in outcome.diagnostics] == [("error", summary)]


@pytest.mark.parametrize(("fault", "summary"), [*FAULTS, ("garbage", "Unexpected error in the provider")])
@pytest.mark.parametrize("prior", [None, box(id="before")], ids=["create", "update"])
def test_a_failed_apply_keeps_the_prior_state(plugin, prior, fault, summary):
    outcome = plugin.apply("toy_box", prior, Stored(box(fault=f"apply:{fault}"), b"private"), box())
    assert outcome.stored == Stored(prior, b"private")
    assert [each.summary for each in outcome.diagnostics] == [summary]


def test_a_traceback_goes_to_the_log_alone(plugin):
    [found] = plugin.read("toy_box", Stored(box(fault="read:crash"))).diagnostics
    assert found.detail.startswith("ZeroDivisionError: boxes per lid\n")
    assert "toy.py" not in found.detail
    assert "toy.py" in plugin.log


def test_messages_may_exceed_grpcs_usual_four_megabytes(plugin):
    current = Stored(box(colour="x" * 12_000_000))
    assert plugin.read("toy_box", current).stored == current


def test_an_unknown_method_and_an_unreadable_request_fail_alone(plugin):
    with pytest.raises(GRPCError, match="UNIMPLEMENTED"):
        plugin.call(ROUTE + "Invented", pb.Empty(), pb.Empty)
    with pytest.raises(GRPCError, match="INTERNAL"):
        plugin.call(ROUTE + "ReadResource", pb.DynamicValue(msgpack=b"\xff"), pb.ReadResponse)
    assert plugin.validate_resource("toy_box", box()) == []


def test_megabytes_travel_both_ways(plugin):
    stored = Stored(box(name="n" * 9_000_000))
    assert plugin.read("toy_box", stored).stored == stored


def test_hundreds_of_calls_are_in_flight_at_once(plugin):
    async def crowd():
        return await asyncio.gather(*(start_apply(plugin, crowd=300) for _ in range(300)))

    plugin.schema()  # By its answer, the server's settings have arrived.
    assert [list(response.diagnostics) for response in plugin.run(crowd())] == [[]] * 300


def test_stop_reaches_a_call_in_flight(toy_command):
    async def interrupt():
        hanging = start_apply(plugin, fault="apply:hang")
        return await asyncio.gather(hanging, plugin.send(ROUTE + "Stop", pb.Empty(), pb.StopResponse))

    with PluginClient(toy_command) as plugin:
        applied, stopped = plugin.run(interrupt())
    assert messages.decode(applied.state, messages.body_type(toy.BOX))["id"] == "a/None"
    assert stopped.error == ""
