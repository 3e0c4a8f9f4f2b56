import pytest

from tests.emulator.support import ZONE, RefusedError

DISKS = f"{ZONE}/disks"


@pytest.fixture(autouse=True)
def disks(api):
    api.insert(DISKS, name="b", sizeGb=100, labels={"tier": "db"})
    api.insert(DISKS, name="c", sizeGb=20)
    api.insert(DISKS, name="a", sizeGb=9, labels={"tier": "web"})


@pytest.mark.parametrize(
    ("expression", "names"),
    [
        ('name = "a"', "a"),
        ("name != a", "bc"),
        ("sizeGb > 10", "bc"),
        ("labels.tier:*", "ab"),
        ("(labels.tier:*) (sizeGb <= 9)", "a"),
        ("name=a OR name=b AND sizeGb>10", "b"),
        ("NOT (name=a OR name=b)", "c"),
        ("name eq [ab]", "ab"),
        (r'name eq ".*(^(a|c)+[0-9]*.*$).*"', "ac"),
        ("(name ne 'a') (zone eq .*/us-central1-a)", "bc"),
    ],
)
def test_filters(api, expression, names):
    assert api.names(DISKS, filter=expression) == list(names)


@pytest.mark.parametrize(
    "query",
    [
        {"filter": "name ="},
        {"filter": "(name eq a) (sizeGb > 1)"},
        {"filter": r"name eq (a)\1"},
        {"filter": "name eq ["},
        {"filter": "(" * 500 + "name=a" + ")" * 500},
        {"filter": "name=a", "orderBy": "name"},
        {"orderBy": "sizeGb"},
        {"maxResults": 501},
        {"maxResults": -1},
        {"pageToken": "é"},
    ],
)
def test_bad_list_parameters(api, query):
    with pytest.raises(RefusedError, match="400"):
        api.get(DISKS, **query)


def test_pages_survive_a_deletion(api):
    first = api.get(DISKS, maxResults=2)
    api.write("DELETE", f"{DISKS}/a")
    second = api.get(DISKS, maxResults=2, pageToken=first["nextPageToken"])
    assert [disk["name"] for disk in first["items"] + second["items"]] == ["a", "b", "c"]
    assert "nextPageToken" not in second


def test_newest_first(api):
    order = {"orderBy": "creationTimestamp desc"}
    assert api.names(DISKS, **order) == ["a", "c", "b"]
    assert api.names(DISKS, pageToken=api.get(DISKS, maxResults=1, **order)["nextPageToken"], **order) == ["c", "b"]


def test_aggregated_list_warns_of_empty_scopes(api):
    scopes = api.get("aggregated/disks")["items"]
    assert len(scopes[ZONE]["disks"]) == 3
    assert scopes["zones/us-east1-b"]["warning"]["code"] == "NO_RESULTS_ON_PAGE"


@pytest.mark.parametrize(("order", "names"), [("name", "rabcyz"), ("creationTimestamp desc", "racbzy")])
def test_aggregated_pages_are_ordered_within_each_location(api, order, names):
    api.insert("regions/us-east1/disks", name="r", replicaZones=["us-east1-b", "us-east1-c"])
    for name in "yz":
        api.insert("zones/us-east1-b/disks", name=name)
    seen, token = "", ""
    for _ in range(3):
        answer = api.get("aggregated/disks", maxResults=2, orderBy=order, filter="name:*", pageToken=token)
        seen += "".join(disk["name"] for scoped in answer["items"].values() for disk in scoped.get("disks", []))
        token = answer.get("nextPageToken")
    assert (seen, token) == (names, None)


def test_aggregated_catalogs_and_all_scopes(api):
    scopes = api.get("aggregated/acceleratorTypes", filter="name = nvidia-l4", includeAllScopes=True)["items"]
    assert [each["name"] for each in scopes[ZONE]["acceleratorTypes"]] == ["nvidia-l4"]
    assert "warning" in scopes["global"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("items/name", {"items": [{"name": "a"}]}),
        (
            "kind, items(sizeGb,labels/tier)",
            {"kind": "compute#diskList", "items": [{"sizeGb": "9", "labels": {"tier": "web"}}]},
        ),
        ("items.labels.*,nextPageToken", {"items": [{"labels": {"tier": "web"}}]}),
    ],
)
def test_partial_responses(api, fields, expected):
    assert api.get(DISKS, filter="name = a", fields=fields) == expected


@pytest.mark.parametrize("fields", ["nmae", "name/more", "name,", "error(errors", "name)", "*(" * 99 + "*" + ")" * 99])
def test_a_bad_selection_is_refused_before_the_write(api, fields):
    with pytest.raises(RefusedError, match="400 invalidParameter: Invalid field selection"):
        api.call("POST", DISKS, {"name": "d"}, fields=fields)
    assert api.names(DISKS) == ["a", "b", "c"]
