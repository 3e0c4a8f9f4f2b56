import pytest

from gcefleet.client.errors import ClientError, DeadlineError, OperationError
from tests.client.fake import HANG, PATH, api, client, failure, operation


@pytest.mark.parametrize("scope", ["zones/z", "regions/r", "global"])
async def test_a_write_waits_in_the_operations_scope_on_our_endpoint(scope):
    running, done = operation("RUNNING", scope), operation("DONE", scope)
    async with api(running, running, failure(503, "backendError"), done) as (compute, fake):
        assert await compute.at("beta").write("DELETE", PATH) == done
    wait = ("POST", f"/compute/beta/projects/p/{scope}/operations/op-1/wait")
    assert [(seen.method, seen.target) for seen in fake.seen[1:]] == [wait] * 3


@pytest.mark.parametrize("first", [[], [operation("RUNNING")]], ids=["at once", "later"])
async def test_an_error_inside_an_operation_is_raised(first):
    errors = [{"code": "ZONE_RESOURCE_POOL_EXHAUSTED", "message": "No room."}, {"code": "X", "message": "Try later."}]
    async with api(*first, operation("DONE", error={"errors": errors}, httpErrorStatusCode=503)) as (compute, fake):
        with pytest.raises(OperationError) as caught:
            await compute.write("POST", PATH)
    error = caught.value
    assert (error.status, error.reason, error.message) == (503, "ZONE_RESOURCE_POOL_EXHAUSTED", "No room.\nTry later.")
    assert len(fake.seen) == len(first) + 1


@pytest.mark.parametrize("answer", [operation("RUNNING"), HANG], ids=["returns at once", "blocks"])
async def test_the_deadline_names_the_operation_and_waiting_is_no_hot_loop(answer):
    async with api(answer) as (compute, fake):
        with pytest.raises(DeadlineError, match=f"the operation projects/p/zones/z/operations/op-1 on {PATH}"):
            await compute.within(0.5).finish(operation("RUNNING"))
    assert len(fake.seen) <= 6


async def test_an_answer_that_is_no_operation_is_reported():
    async with api({"name": "n"}) as (compute, _):
        with pytest.raises(ClientError, match="Expected an operation"):
            await compute.write("POST", PATH)


async def test_polling_ends_on_anything_but_none():
    results = [None, None, False]

    async def check():
        return results.pop(0)

    async with client() as compute:
        assert await compute.poll(check, "anything") is False


async def test_a_poll_checks_at_once_and_describes_its_last_state():
    states = []

    async def check():
        states.append("2 of 3 VMs")

    async with client() as compute:
        with pytest.raises(DeadlineError, match=r"^Timed out waiting for 2 of 3 VMs\.$"):
            await compute.within(0).poll(check, lambda: states[-1])
