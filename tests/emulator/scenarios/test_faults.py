import pytest

from gcefleet.testing import Emulator
from tests.emulator.support import Client, RefusedError

NETWORKS = "global/networks"
NETWORK = {"name": "n", "autoCreateSubnetworks": False}


def statuses(api, count, path=NETWORKS):
    for _ in range(count):
        try:
            api.get(path)
        except RefusedError as refusal:
            yield refusal.document["error"]["code"]
        else:
            yield 200


@pytest.mark.parametrize(("when", "names"), [("before", ["default"]), ("after", ["default", "n"])])
@pytest.mark.parametrize(
    ("fault", "failure", "status"), [({"drop": True}, ConnectionError, 0), ({"status": 502}, RefusedError, 502)]
)
def test_a_write_is_lost_or_only_its_answer(emulator, api, caplog, when, names, fault, failure, status):
    emulator.control("fault", method="writes", when=when, **fault)
    assert api.names(NETWORKS) == ["default"]
    with Client(emulator) as writer, pytest.raises(failure):
        writer.call("POST", NETWORKS, NETWORK)
    assert api.names(NETWORKS) == names
    assert [call.status for call in emulator.calls] == [200, status, 200]
    assert caplog.records == []


def test_a_fault_inside_an_operation_changes_nothing(emulator, api):
    emulator.control("fault", method="networks.*", when="operation", status=503, reason="internalError", message="No.")
    operation = api.wait(api.call("POST", NETWORKS, NETWORK))
    assert operation["error"]["errors"] == [{"code": "INTERNAL_ERROR", "message": "No."}]
    assert api.names(NETWORKS) == ["default"]


def test_a_fault_is_counted_or_timed(emulator, api):
    emulator.control("fault", status=500, skip=1, times=2)
    assert list(statuses(api, 4)) == [200, 500, 500, 200]
    emulator.control("fault", status=503, after="1m", lasts="1m")
    for expected in (200, 503, 200):
        assert list(statuses(api, 2)) == [expected] * 2
        emulator.control("advance", by=60)


def test_chance_follows_the_seed():
    def run(seed):
        with Emulator(seed=seed) as emulator, Client(emulator) as api:
            emulator.control("fault", status=503, probability=0.5)
            return list(statuses(api, 20))

    assert run(1) == run(1) != run(2)


@pytest.mark.parametrize(("status", "word"), [(403, "PERMISSION_DENIED"), (429, "RESOURCE_EXHAUSTED")])
def test_a_rate_limit_is_worded_as_googles(emulator, api, status, word):
    emulator.control("rate_limit", method="reads", calls=0, status=status)
    with pytest.raises(
        RefusedError, match=f"{status} rateLimitExceeded: .* limit 'Read requests per minute'"
    ) as caught:
        api.get(NETWORKS)
    error = caught.value.document["error"]
    assert (error["status"], error["details"][0]["reason"]) == (word, "RATE_LIMIT_EXCEEDED")


def test_a_rate_limit_counts_each_project_in_each_window(emulator, api):
    emulator.control("clock", mode="manual")
    emulator.control("rate_limit", calls=2, per="10s", lasts="20s")
    assert list(statuses(api, 4)) == [200, 200, 403, 403]
    assert list(statuses(api, 1, f"projects/q/{NETWORKS}")) == [200]
    for expected in ([200, 200, 403], [200, 200, 200]):
        emulator.control("advance", by="10s")
        assert list(statuses(api, 3)) == expected


def test_a_jumping_clock_lets_the_retry_through(emulator, api):
    emulator.control("rate_limit", calls=2)
    assert list(statuses(api, 6)) == [200, 200, 403, 200, 200, 403]
