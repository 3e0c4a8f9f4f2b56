"""What `gcefleet check` costs on a large plan, in CPU time of the whole command."""

import json
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dev.bench.result import BenchmarkError, Result

_SAMPLE = Path(__file__).parents[2] / "tests/commands/check/configurations/fleet/plan.json"
_BLOCKS = 4  # Templates, groups, autoscalers and VMs.


def scale() -> list[Result]:
    with TemporaryDirectory() as folder:
        file = Path(folder, "plan.json")
        small, large = (_check(file, size) for size in (1_000, 10_000))
        parsing, _ = _run(sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", file)
        megabytes = file.stat().st_size / 1e6
    return [
        Result("10,000 resources over 1,000", large / small, "", 10, detail=f"{large:.2f} s against {small:.2f} s"),
        Result(
            "10,000 resources over Python's `json.load` of the file",
            large / parsing,
            "",
            10,
            detail=f"against {parsing:.2f} s, for {megabytes:.0f} MB",
        ),
    ]


def _check(file: Path, size: int) -> float:
    count = size // _BLOCKS
    plan = json.loads(_SAMPLE.read_bytes())
    plan["resource_changes"] = _repeated(plan["resource_changes"], count)
    values = plan["planned_values"]["root_module"]
    values["resources"] = _repeated(values["resources"], count)
    file.write_text(json.dumps(plan))
    seconds, output = _run(
        sys.executable, "-c", "from gcefleet.cli.main import main; main()", "check", "--format=json", file
    )
    found = json.loads(output or "{}").get("findings", [])
    if sum(each["rule"] == "flex-start-takes-no-autoscaler" for each in found) < count:
        raise BenchmarkError("The check did not follow each autoscaler to its group's template.")
    return seconds


def _repeated(entries: list[Any], count: int) -> list[Any]:
    firsts = [json.dumps(each) for each in entries if each["index"] == 0]
    return [
        json.loads(first.replace("[0]", f"[{index}]").replace('-0"', f'-{index}"')) | {"index": index}
        for first in firsts
        for index in range(count)
    ]


def _run(*command: str | Path) -> tuple[float, bytes]:
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(command, capture_output=True).stdout
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start, output
