import asyncio
import random
import sys

import psutil
import pytest
from grpclib.client import UnaryStreamMethod
from grpclib.exceptions import GRPCError

from gcefleet.standin.members import pack, unpack
from gcefleet.standin.official import Launch
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.interface import Stored
from tests.standin import relay_future
from tests.support import tools
from tests.support.plugin_client import PluginClient, complete
from tests.support.plugin_process import PATIENCE_SECONDS

SERVICE = "/tfplugin5.Provider/"
DISK, ADDRESS = "google_compute_disk", "google_compute_address"
BLOCK = {"project": "p", "zone": "us-central1-a"}


def relay_of(binary, folder, **env):
    env |= {"RECORD": str(folder), "GCEFLEET_RUN_DIR": str(folder)}
    return PluginClient([sys.executable, "-m", "gcefleet.standin", binary], env)


def future_binary(folder, name="terraform-provider-google_v9.0.0_x5"):
    (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" "{relay_future.__file__}"\n')
    (folder / name).chmod(0o755)
    return folder / name


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("future")


@pytest.fixture(scope="module")
def relay(folder):
    with relay_of(future_binary(folder), folder) as client:
        yield client


def configured(folder):
    return unpack(pb.ConfigureRequest.FromString((folder / "Configure").read_bytes()).config)


@pytest.mark.parametrize("size", [0, 1, 3_000_000])
def test_an_unknown_call_passes_unchanged(relay, size):
    message = pb.RawState(json=random.Random(size).randbytes(size))
    assert relay.call(SERVICE + "Echo", message, pb.RawState) == message


def test_a_refusal_passes_unchanged(relay):
    with pytest.raises(GRPCError, match="not today"):
        relay.call(SERVICE + "Refuse", pb.Empty(), pb.Empty)


def test_a_stream_arrives_as_it_is_sent_and_stop_reaches_its_sender(relay):
    message = pb.RawState(json=b"event" * 100_000)

    async def listen():
        method = UnaryStreamMethod(relay.channel, SERVICE + "Stream", pb.RawState, pb.RawState)
        async with asyncio.timeout(PATIENCE_SECONDS), method.open() as stream:
            await stream.send_message(message, end=True)
            first = await stream.recv_message()
            await relay.send(SERVICE + "Stop", pb.Empty(), pb.StopResponse)  # Only this releases the second.
            return [first, *[each async for each in stream]]

    assert relay.run(listen()) == [message, message]


def test_a_type_whose_state_has_outgrown_ours_is_forwarded_and_named_once(relay, folder):
    name = "google_compute_network"
    (told,) = relay.validate_resource(name, {"name": "a"})
    assert (told.severity, told.summary) == ("warning", f"gcefleet forwards {name}")
    assert "state format" in told.detail
    assert pb.TypeName.FromString((folder / "ValidateResourceTypeConfig").read_bytes()).type_name == name
    assert relay.validate_resource(name, {"name": "b"}) == []


@pytest.mark.parametrize(
    ("kind", "given"), [("address", {"colour": "red"}), ("firewall", {"network": "n", "allow": {"protocol": "tcp"}})]
)
def test_an_argument_that_we_lack_or_have_in_another_form_is_validated_by_the_other(relay, folder, kind, given):
    name, config = f"google_compute_{kind}", {"name": "NOT A NAME"} | given
    request = pb.ConfigRequest(type_name=name, config=pack(complete(relay.schema().resources[name].body, {}) | config))
    assert not relay.call(SERVICE + "ValidateResourceTypeConfig", request, pb.Diagnostics).diagnostics
    assert pb.TypeName.FromString((folder / "ValidateResourceTypeConfig").read_bytes()).type_name == name
    assert "error" in [each.severity for each in relay.validate_resource(name, {"name": "NOT A NAME"})]


@pytest.mark.parametrize(("name", "is_ours"), [(DISK, True), (ADDRESS, False)])
def test_what_is_listed_or_moved_has_the_shape_that_terraform_was_given(relay, name, is_ours):
    listed = relay.call(SERVICE + "ListResource", pb.TypeName(type_name=name), pb.ListEvent).state
    moved = relay.call(SERVICE + "MoveResourceState", pb.MoveRequest(target_type_name=name), pb.ValueResponse).value
    for state in map(unpack, (listed, moved)):
        assert (state["name"], "description" in state) == ("found", is_ours)


def test_only_a_field_in_use_is_said_to_be_lacking(relay):
    assert relay.validate_resource(DISK, {"name": "a"}) == []
    (told,) = relay.validate_resource(DISK, {"name": "a", "description": "d"})
    assert (told.summary, told.path) == (f"{DISK}.description needs gcefleet", ("description",))


def test_a_block_that_we_cannot_honour_forwards_our_types_in_their_shape(relay, folder):
    (told,) = relay.configure(BLOCK | {"teleport": True})
    assert "teleport" in told.detail
    assert configured(folder)["teleport"] is True

    planned = relay.plan(DISK, Stored(None), {"name": "a"}, {"name": "a"}).stored.state
    sent = unpack(pb.PlanRequest.FromString((folder / "PlanResourceChange").read_bytes()).config)
    assert planned.keys() - sent.keys() == {"description"}
    assert planned["name"] == sent["name"] == "a"

    lost = {"name": "a", "description": "d"}
    assert [each.severity for each in relay.plan(DISK, Stored(None), lost, lost).diagnostics] == ["error"]


def test_a_later_launch_starts_the_official_binary_only_for_a_forwarded_call(tmp_path):
    binary = future_binary(tmp_path, "terraform-provider-google-beta_v9.0.0_x5")
    sealed = {"GCEFLEET_SEALED": "1", "GCEFLEET_ENDPOINT": "http://127.0.0.1:9/compute/v1/"}
    with relay_of(binary, tmp_path, **sealed) as first:
        first.schema()
    with relay_of(binary, tmp_path, **sealed) as later:
        real = {"credentials": "/hidden", "impersonate_service_account": "hidden", "universe_domain": "hidden"}
        assert later.configure(BLOCK | real | {"apigee_custom_endpoint": "https://hidden/v1/"}) == []
        assert later.plan(DISK, Stored(None), {"name": "a"}, {"name": "a"}).stored.state["project"] == "p"
        assert psutil.Process(later.process.pid).children() == []

        later.plan(ADDRESS, Stored(None), *[{"name": "a", "colour": "red"}] * 2)
        assert configured(tmp_path)["compute_custom_endpoint"] == "http://127.0.0.1:9/compute/beta/"
        assert b"hidden" not in (tmp_path / "Configure").read_bytes()

        with pytest.raises(GRPCError, match=r"google-beta 9\.0\.0 .* crashed with exit code 2"):
            later.call(SERVICE + "Crash", pb.Empty(), pb.Empty)
        assert "panic: the future is bleak" in later.log
        assert later.validate_resource(DISK, {"name": "a"}) == []


def test_a_sealed_run_hides_the_environment_that_leads_to_google(tmp_path):
    names = "GOOGLE_APPLICATION_CREDENTIALS GOOGLE_OAUTH_ACCESS_TOKEN GOOGLE_DNS_CUSTOM_ENDPOINT https_proxy NO_PROXY"
    given = dict.fromkeys(names.split(), "hidden") | {"GOOGLE_PROJECT": "p"}
    sealed = {"GCEFLEET_SEALED": "1", "GCEFLEET_ENDPOINT": "http://127.0.0.1:9/compute/v1/"}
    environment = Launch(tmp_path / "binary", given | sealed).official_environment()
    assert "hidden" not in environment.values()
    assert (environment["GOOGLE_PROJECT"], environment["HTTPS_PROXY"]) == ("p", "http://127.0.0.1:9")
    assert Launch(tmp_path / "binary", given).official_environment() == given


@pytest.mark.parametrize("end", ["kill", pytest.param("terminate", marks=pytest.mark.long)])
def test_the_official_binary_does_not_outlive_the_relay(tmp_path, end):
    with relay_of(tools.official_provider(), tmp_path) as relay:
        relay.call(SERVICE + "GetFunctions", pb.Empty(), pb.Empty)
        children = psutil.Process(relay.process.pid).children()
        assert any(child.name().startswith("terraform") for child in children)
        getattr(relay.process, end)()
        relay.process.wait()
        assert psutil.wait_procs(children, PATIENCE_SECONDS)[1] == []
