import asyncio
import itertools

import pytest

from gcefleet.client import retry
from gcefleet.client.errors import ApiError, ClientError, DeadlineError, TransportError
from tests.client.fake import DROP, HANG, PATH, Answer, api, client, failure, operation

TURNED_AWAY = [
    failure(429, "tooMany"),
    failure(400, "resourceNotReady"),
    failure(403, "rateLimitExceeded"),
    failure(403, "forbidden", details=[{"reason": "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED"}]),
    failure(403, "quotaExceeded", "Quota exceeded for quota metric 'Queries' and limit 'Queries per minute'"),
    failure(403, "forbidden", "Quota exceeded for quota group 'ReadGroup' and limit 'Read requests per 100 seconds'"),
    failure(403, "forbidden", "Rate Limit Exceeded"),
    failure(403, "forbidden", "Operation rate exceeded for resource 'disk'. Too frequent operations from the source."),
    failure(403, "quotaExceeded", "Quota on concurrent operations exceeded."),
    failure(403, "RESOURCE_OPERATION_RATE_EXCEEDED"),
]
MAYBE_CARRIED_OUT = [failure(500, "backendError"), failure(503, "backendError"), Answer(502, "<html>"), DROP]
FINAL = [
    failure(400, "invalid"),
    failure(401, "authError"),
    failure(403, "forbidden"),
    failure(403, "quotaExceeded", "Quota 'CPUS' exceeded. Limit: 24.0 in region us-central1."),
    failure(403, "rateLimitExceeded", "Quota exceeded for quota metric 'Queries' and limit 'Queries per day'"),
    failure(403, "dailyLimitExceeded", "Daily Limit Exceeded."),
    failure(403, "forbidden", "Required 'compute.disks.get' permission for 'disks/rate-limit-exceeded'"),
    failure(409, "alreadyExists"),
    failure(501, "notImplemented"),
    Answer(200, "<html>"),
]


@pytest.mark.parametrize("fault", TURNED_AWAY + MAYBE_CARRIED_OUT)
async def test_a_retried_write_keeps_its_request_id(fault):
    async with api(fault, fault, operation("DONE")) as (compute, fake):
        await compute.write("POST", PATH, {"name": "n"})
        await compute.write("POST", PATH, {"name": "n"})
    first, second, third, next_write = [seen.query["requestId"] for seen in fake.seen]
    assert first == second == third != next_write
    assert {seen.body for seen in fake.seen} == {b'{"name":"n"}'}


@pytest.mark.parametrize("fault", FINAL)
async def test_a_final_failure_is_not_retried(fault):
    async with api(fault, {}) as (compute, fake):
        with pytest.raises(ClientError):
            await compute.get(PATH)
    assert len(fake.seen) == 1


@pytest.mark.parametrize("fault", TURNED_AWAY)
async def test_a_write_without_request_id_is_retried_when_turned_away(fault):
    async with api(fault, operation("DONE")) as (compute, fake):
        await compute.write("POST", PATH, idempotent=False)
    assert [seen.query for seen in fake.seen] == [{}, {}]


@pytest.mark.parametrize("method", ["POST", "DELETE"])
@pytest.mark.parametrize("fault", MAYBE_CARRIED_OUT)
async def test_a_write_without_request_id_is_never_done_twice(fault, method):
    async with api({}, fault, operation("DONE")) as (compute, fake):
        await compute.get(PATH)  # Leaves a connection open for the write to reuse.
        with pytest.raises((ApiError, TransportError)):
            await compute.write(method, PATH, idempotent=False)
    assert len(fake.seen) == 2


@pytest.mark.parametrize(
    ("header", "least"),
    [
        ("7", 7),
        ("999999", retry.LONGEST_ASKED_DELAY),
        ("Fri, 01 Jan 2100 00:00:00 GMT", retry.LONGEST_ASKED_DELAY),
        ("Sat, 01 Jan 2000 00:00:00 GMT", 0),
        ("-3", 0),
        ("soon", 0),
    ],
)
@pytest.mark.parametrize("fault", [failure(429, "tooMany"), Answer(503, "<html>")], ids=["json", "html"])
async def test_retry_after_is_honoured(fault, header, least, monkeypatch):
    slept, sleep = [], asyncio.sleep
    async with api(fault._replace(headers={"Retry-After": header}), {}) as (compute, _):
        monkeypatch.setattr(asyncio, "sleep", lambda seconds: slept.append(seconds) or sleep(0))
        await compute.get(PATH)
    assert least <= slept[0] < least + 1


def test_an_outage_of_an_endpoint_that_has_worked_is_sat_out():
    retries, outage = retry.Retries(repeatable=False), TransportError("Cannot connect.", "unreachable")
    assert all(retries.delay_after(outage, endpoint_proven=True) for _ in range(20))


async def test_a_request_that_times_out_is_retried():
    async with api(HANG, {"ok": True}, request_timeout=0.5) as (compute, _):
        assert await compute.get(PATH) == {"ok": True}


@pytest.mark.parametrize("fault", [DROP, Answer(502, "<html>")])
async def test_only_an_endpoint_that_has_worked_gets_long_patience(fault):
    async with api(fault) as (compute, fake):
        with pytest.raises(TransportError):
            await compute.get(PATH)
        assert len(fake.seen) == retry.ATTEMPTS_WHEN_IN_DOUBT

        fake.answers = [{}, *[fault] * 10, {"ok": True}]
        await compute.get(PATH)
        assert await compute.get(PATH) == {"ok": True}


async def test_a_closed_port_is_reported(closed_port):
    async with client(endpoint=f"http://127.0.0.1:{closed_port}/compute/v1/") as compute:
        with pytest.raises(TransportError, match=f"Cannot connect to http://127.0.0.1:{closed_port}: connection refu"):
            await compute.within(3600).get(PATH)


async def test_a_call_is_unsent_only_if_no_attempt_was_sent(monkeypatch):
    async def is_unsent(*kinds):
        failures = itertools.chain(kinds, itertools.repeat("unreachable"))

        async def attempt(*_):
            raise TransportError("No answer.", next(failures))

        monkeypatch.setattr("gcefleet.client.compute.Session.attempt", attempt)
        async with api() as (compute, _):
            with pytest.raises(TransportError) as raised:
                await compute.start("POST", PATH)
        return raised.value.is_unsent

    assert await is_unsent()
    assert not await is_unsent("unreachable", "interrupted")


async def test_a_name_that_does_not_resolve_is_reported(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "compute.invalid")
    async with client(endpoint="https://compute.invalid/compute/v1/", access_token="t") as compute:
        with pytest.raises(TransportError, match=r"the name compute\.invalid does not resolve"):
            await compute.within(3600).get(PATH)


async def test_the_deadline_names_the_last_failure():
    async with api({}, failure(503, "backendError", "Try later.")) as (compute, _):
        await compute.get(PATH)
        with pytest.raises(DeadlineError, match=f"GET {PATH}. The last failure: Try later."):
            await compute.within(1).get(PATH)


async def test_a_view_cannot_outlive_its_parent():
    async with api({}) as (compute, fake):
        with pytest.raises(DeadlineError):
            await compute.within(0).within(60).at("beta").get(PATH)
        assert fake.seen == []
        assert await compute.get(PATH) == {}


@pytest.mark.parametrize("answer", [HANG, failure(503, "backendError")])
async def test_cancellation_propagates(answer):
    async with api(answer) as (compute, fake):
        task = asyncio.create_task(compute.within(60).finish(operation("RUNNING")))
        await fake.asked.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task


def test_delays_double_with_jitter_up_to_a_limit():
    delays = list(itertools.islice(retry.delays(1, 8), 6))
    assert all(limit / 2 <= delay <= limit for delay, limit in zip(delays, [1, 2, 4, 8, 8, 8], strict=True))
    assert len(set(delays)) == 6
