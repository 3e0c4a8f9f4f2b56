import pytest

from gcefleet.client import urls
from gcefleet.client.errors import ApiError, ClientError, TransportError
from gcefleet.client.settings import Settings
from tests.client.fake import PATH, Answer, api, client, failure, serving


@pytest.mark.parametrize(
    ("settings", "version", "endpoint"),
    [
        (Settings(), "v1", "https://compute.googleapis.com/compute/v1/"),
        (Settings(universe_domain="cloud.invalid"), "beta", "https://compute.cloud.invalid/compute/beta/"),
        (Settings("https://v1.invalid/v1/compute/v1"), "beta", "https://v1.invalid/v1/compute/beta/"),
        (Settings("https://host.invalid/compute/beta/"), "v1", "https://host.invalid/compute/v1/"),
        (Settings("https://host.invalid/gateway/"), "v1", "https://host.invalid/gateway/"),
    ],
)
def test_endpoints(settings, version, endpoint):
    assert urls.endpoint(settings, version) == endpoint


@pytest.mark.parametrize(
    "endpoint", ["host/v1/", "ftp://host/v1/", "http://[/v1/", "http://host:port/v1/", "https://me:hunter2@host/v1/"]
)
def test_a_malformed_endpoint_is_explained_but_not_quoted(endpoint):
    with pytest.raises(ClientError, match="must be a URL like") as caught:
        urls.endpoint(Settings(endpoint), "v1")
    assert endpoint not in str(caught.value)


def test_beta_needs_an_endpoint_with_a_version():
    with pytest.raises(ClientError, match="needs the beta API"):
        urls.endpoint(Settings("https://host.invalid/gateway/"), "beta")


async def test_views_choose_the_version():
    async with api({"name": "n"}) as (compute, fake):
        beta = compute.at("beta").within(60)
        assert await beta.get(PATH) == await compute.get(PATH) == {"name": "n"}
    assert (beta.version, compute.version) == ("beta", "v1")
    assert [seen.target for seen in fake.seen] == [f"/compute/beta/{PATH}", f"/compute/v1/{PATH}"]


async def test_names_and_parameters_stay_text():
    async with api({}) as (compute, fake):
        await compute.get("projects/a?b#c/x/%2e%2e é", {"filter": "a=b&c", "n": 5, "on": True, "paths": ["x", "y"]})
    assert fake.seen[0].target == (
        "/compute/v1/projects/a%3Fb%23c/x/%252e%252e%20%C3%A9?filter=a%3Db%26c&n=5&on=true&paths=x&paths=y"
    )


@pytest.mark.parametrize("path", ["", "/projects/p", "projects/p/", "projects/../p", "projects/./p"])
async def test_a_path_cannot_lead_elsewhere(path):
    async with api({}) as (compute, fake):
        with pytest.raises(ClientError, match="does not name a resource"):
            await compute.get(path)
    assert fake.seen == []


@pytest.mark.parametrize(
    ("settings", "billed"),
    [
        ({"billing_project": "b"}, None),
        ({"user_project_override": True}, "p"),
        ({"user_project_override": True, "billing_project": "b"}, "b"),
    ],
)
async def test_headers(settings, billed):
    async with api({}, user_agent="agent/1", request_reason="audit", **settings) as (compute, fake):
        await compute.get(PATH)
    headers = fake.seen[0].headers
    assert (headers["User-Agent"], headers["X-Goog-Request-Reason"]) == ("agent/1", "audit")
    assert headers.get("X-Goog-User-Project") == billed


async def test_a_header_cannot_hold_a_line_break():
    async with api({}, request_reason="a\nb") as (compute, _):
        with pytest.raises(ClientError, match="X-Goog-Request-Reason"):
            await compute.get(PATH)


async def test_an_error_keeps_googles_words_and_names_the_field():
    message = "Invalid value for field 'resource.properties.disks[0].type': 'x'."
    async with api(failure(400, "invalid", message)) as (compute, _):
        with pytest.raises(ApiError) as caught:
            await compute.get(PATH)
    error = caught.value
    assert (error.status, error.reason, error.message) == (400, "invalid", message)
    assert error.field == "resource.properties.disks[0].type"
    assert str(error) == f"{message} (HTTP 400 invalid)"
    assert ApiError(404, "notFound", "The resource 'projects/resource.x' was not found").field is None


async def test_only_the_apis_own_404_means_absent():
    async with api(failure(404, "notFound"), failure(403, "forbidden"), Answer(404, "<html>")) as (compute, _):
        assert await compute.find(PATH) is None
        with pytest.raises(ApiError):
            await compute.find(PATH)
        with pytest.raises(TransportError, match="HTTP 404 with text/html"):
            await compute.find(PATH)


async def test_a_list_follows_every_page_even_an_empty_one():
    pages = [{"members": [{"n": 1}], "nextPageToken": "a"}, {"nextPageToken": "b"}, {"members": [{"n": 2}]}]
    async with api(*pages) as (compute, fake):
        assert await compute.list(PATH, key="members", method="POST", params={"filter": "f"}) == [{"n": 1}, {"n": 2}]
    assert [(seen.method, seen.query["filter"], seen.query.get("pageToken")) for seen in fake.seen] == [
        ("POST", "f", token) for token in (None, "a", "b")
    ]


@pytest.mark.parametrize("rest", [[failure(403, "forbidden")], []], ids=["failing page", "endless"])
async def test_a_list_is_whole_or_an_error(rest):
    async with api({"items": [{}], "nextPageToken": "a"}, *rest) as (compute, _):
        with pytest.raises(ClientError):
            await compute.list(PATH)


async def test_a_redirect_is_not_followed():
    async with serving({}) as elsewhere, api(Answer(307, "", {"Location": elsewhere.origin})) as (compute, _):
        with pytest.raises(TransportError, match="HTTP 307"):
            await compute.get(PATH)
    assert elsewhere.seen == []


async def test_the_proxy_serves_other_hosts_but_never_loopback(monkeypatch):
    async with serving(Answer(403, "no")) as proxy:
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, proxy.origin.replace("//", "//me:hunter2@"))
        monkeypatch.delenv("NO_PROXY")
        async with api({}) as (compute, _):
            await compute.get(PATH)
        assert proxy.seen == []

        async with client(endpoint="https://compute.invalid/compute/v1/", access_token="secret") as compute:
            with pytest.raises(TransportError, match="the proxy answered HTTP 403") as caught:
                await compute.get(PATH)
    assert proxy.seen[0].method == "CONNECT"
    assert "Authorization" not in proxy.seen[0].headers
    assert "hunter2" not in str(caught.value)
