"""The emulator against traffic recorded from Google Cloud. The recordings are not part of this repository."""

import json

import pytest

from tests.emulator import replay_gcloud
from tests.emulator.replay import Report, read, replay
from tests.support.tools import ROOT

RECORDINGS = ROOT.parent / "shared/recordings"
GCLOUD_RECORDINGS = RECORDINGS.with_name("recordings-gcloud")
NETWORK = "projects/${projectId}/global/networks/${networkID}"


@pytest.mark.skipif(not any(RECORDINGS.glob("*.jsonl")), reason="There are no recordings in ../shared/recordings")
def test_the_answers_are_those_that_google_gave():
    total, differences = Report(), {}
    for path in sorted(RECORDINGS.glob("*.jsonl")):
        replay(read(path.read_text(encoding="utf-8")), total)
        if total.differences:
            differences[path.stem], total.differences = total.differences, []
    print(total)
    assert not differences
    # The comparison must not pass by leaving things out.
    assert total.compared > total.skipped.total()
    assert total.equal > 10 * total.excused.total()


@pytest.mark.skipif(
    not any(GCLOUD_RECORDINGS.glob("*.jsonl")), reason="There are no recordings in ../shared/recordings-gcloud"
)
def test_groups_vms_and_load_balancers_answer_as_they_did_to_gcloud():
    total, differences = Report(), {}
    for path in sorted(GCLOUD_RECORDINGS.glob("*.jsonl")):
        replay_gcloud.Replay(replay_gcloud.read(path.read_text(encoding="utf-8")), total).run()
        if total.differences:
            differences[path.stem], total.differences = total.differences, []
    print(total)
    assert not differences
    assert total.compared > 10 * total.skipped.total()
    assert total.equal > 2 * total.excused.total()


@pytest.mark.parametrize("later", [{}, {"fingerprint": "b"}, {"id": "2"}, {"size": 1}])
def test_the_gcloud_comparison_notices_a_fingerprint_or_an_id_that_should_have_changed(later):
    groups = "/compute/v1/projects/${projectId}/zones/us-central1-a/instanceGroups"
    first = {"id": "1", "fingerprint": "a", "size": 0}
    lines = [
        ("POST", groups, {"name": "g"}, {"operationType": "insert"}),
        ("GET", f"{groups}/g", None, first),
        ("GET", f"{groups}/g", None, first | later),
    ]
    keys = ("method", "path", "request", "response")
    text = "\n".join(json.dumps(dict(zip(keys, line, strict=True), status=200)) for line in lines)
    report = Report()
    replay_gcloud.Replay(replay_gcloud.read(text), report).run()
    assert [field for _, field, theirs, _ in report.differences if theirs is not None] == list(later)


def not_found(**changes):
    message = f"The resource '{NETWORK}' was not found"
    error = {
        "code": 404,
        "message": message,
        "errors": [{"message": message, "domain": "global", "reason": "notFound"}],
    }
    return {key: value for key, value in (error | changes).items() if value is not None}


@pytest.mark.parametrize(
    ("status", "error", "fields"),
    [
        (404, not_found(), []),
        (403, not_found(), ["HTTP status"]),
        (404, not_found(message="Gone"), ["error.message"]),
        (404, not_found(status="NOT_FOUND"), ["error.status"]),
        (404, not_found(code=None), ["error.code"]),
    ],
)
def test_the_comparison_notices_a_status_and_a_changed_missing_or_extra_field(status, error, fields):
    line = {"method": "GET", "path": f"/compute/v1/{NETWORK}", "request": None, "status": status}
    report = Report()
    replay(read(json.dumps(line | {"response": {"error": error}})), report)
    assert (report.compared, [difference[1] for difference in report.differences]) == (1, fields)
