import asyncio
from contextlib import closing
from pathlib import Path

import pytest
import requests
from aiohttp import web
from click.testing import CliRunner

from gcefleet.cli.run import run
from gcefleet.client import urls
from gcefleet.client.compute import Compute
from gcefleet.client.errors import ApiError
from gcefleet.client.settings import Settings
from gcefleet.commands.cassettes.format import Writer, read
from gcefleet.commands.cassettes.recorder import Recorder
from gcefleet.commands.cassettes.server import serving
from gcefleet.standin.official import Launch
from gcefleet.standin.provider_block import recorded


class Google:
    def __init__(self):
        self.seen = []

    async def answer(self, request, target):
        self.seen.append((target, token := request.headers.get("Authorization")))
        return web.json_response({"error": {"message": f"{token} will not do"}}, status=400)

    async def close(self):
        pass


@pytest.fixture
def recorder(tmp_path):
    with closing(Writer(tmp_path / "c")) as writer, serving(Recorder(writer)) as address:
        yield address


def test_the_token_reaches_the_endpoint_and_not_the_file(recorder, tmp_path):
    async def call(endpoint):
        compute = Compute(Settings(endpoint, access_token="open-sesame", recorder=recorder))
        with pytest.raises(ApiError, match="open-sesame will not do"):
            await compute.at("beta").get("projects/a b", {"filter": "x=y"})
        await compute.close()

    with serving(google := Google()) as address:
        asyncio.run(call(f"{address}/gateway/v1/"))
    assert google.seen == [("/gateway/beta/projects/a%20b?filter=x%3Dy", "Bearer open-sesame")]
    assert [(each.path, each.query) for each in read(tmp_path / "c")] == [
        ("/compute/beta/projects/a b", {"filter": "x=y"})
    ]
    assert "sesame" not in (tmp_path / "c").read_text()


def test_it_serves_only_its_own_command_and_adds_no_credentials(recorder):
    with serving(google := Google()) as address:
        stranger = urls.through_recorder(recorder.rpartition("/")[0] + "/guess", f"{address}/v1/")
        assert requests.get(f"{stranger}projects/p", timeout=9).status_code == 403
        requests.get(urls.through_recorder(recorder, f"{address}/v1/") + "projects/p", timeout=9)
    assert google.seen == [("/v1/projects/p", None)]


def test_plain_http_to_another_host_is_refused(recorder, monkeypatch):
    monkeypatch.setattr(urls, "is_loopback", lambda _: False)  # Our own server plays the other host.
    with serving(google := Google()) as address:
        answer = requests.get(urls.through_recorder(recorder, f"{address}/v1/") + "projects/p", timeout=9)
    assert "not sent over plain HTTP" in answer.text
    assert not google.seen


def test_only_the_named_keys_are_shown(tmp_path):
    body = {"metadata": {"role": "worker", "pw": "hunter2"}, "rawKey": "c2VjcmV0"}
    with (
        closing(Writer(tmp_path / "c")) as writer,
        serving(Recorder(writer, ["role", "rawKey"])) as recorder,
        serving(Google()) as address,
    ):
        url = urls.through_recorder(recorder, f"{address}/v1/") + "projects/p"
        requests.post(url, json=body, params={"filter": "metadata.items.value=hunter2"}, timeout=9)
    assert [each for each in ("worker", "hunter2", "c2Vj") if each in (tmp_path / "c").read_text()] == ["worker"]
    assert "needs --record" in CliRunner().invoke(run, ["--show-metadata=role", "true"]).output


@pytest.mark.parametrize("flags", ["--emulator --record=a", "--emulator --replay=a", "--record=a --replay=b"])
def test_the_modes_exclude_each_other(flags):
    assert "only one of" in CliRunner().invoke(run, [*flags.split(), "true"]).output


@pytest.mark.parametrize(
    ("name", "block", "variable", "expected"),
    [
        ("google", {}, "", "https://compute.googleapis.com/compute/v1/"),
        ("google-beta", {"universe_domain": "u.test"}, "", "https://compute.u.test/compute/beta/"),
        ("google", {}, "https://a.test/v1/", "https://a.test/v1/"),
        ("google", {"compute_custom_endpoint": "https://b.test/beta/"}, "https://a.test/v1/", "https://b.test/beta/"),
    ],
)
def test_the_official_provider_keeps_its_endpoint(monkeypatch, name, block, variable, expected):
    monkeypatch.setenv("GOOGLE_COMPUTE_CUSTOM_ENDPOINT", variable)
    launch = Launch(Path(f"terraform-provider-{name}"), {urls.RECORDER_VARIABLE: "http://127.0.0.1:1/key"})
    given = recorded(block, launch)["compute_custom_endpoint"]
    assert urls.behind_recorder(given.removeprefix(launch.recorder))[0] == expected
