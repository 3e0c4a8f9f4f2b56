"""The emulator against traffic recorded from Google Cloud. The recordings are not part of this repository."""

import json
from pathlib import Path

import pytest

from tests.emulator.replay import Report, read, replay

RECORDINGS = Path(__file__).resolve().parents[3] / "shared/recordings"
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
