"""A folder in which real Terraform runs, with its providers installed from filesystem mirrors."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import psutil
import pytest

from dev.bench.contenders import OFFICIAL_SOURCE, Contender, names
from dev.bench.result import BenchmarkError
from gcefleet.commands.install import mirror
from tests.support import tools

RUN = (str(Path(sys.executable).with_name("gcefleet")), "run", "--")
_SAMPLE_SECONDS = 0.01


def find_cli() -> str:
    for name in ("terraform", "tofu"):
        with suppress(pytest.skip.Exception, pytest.fail.Exception):
            return str(tools.cli(name))
    raise BenchmarkError("There is no terraform or tofu, 1.11 or later, on PATH or in .tools/.")


def _official_mirror() -> Path:
    try:
        return Path(tools.official_provider()).parents[5]
    except (pytest.skip.Exception, pytest.fail.Exception):
        raise BenchmarkError(
            "The official provider is not in .tools/. Fetching it takes micromamba or conda."
        ) from None


class Workspace:
    def __init__(self, path: Path, contender: Contender, endpoint: str) -> None:
        self._path, self._endpoint = path, endpoint
        plugins = _official_mirror() if contender.source == OFFICIAL_SOURCE else path / "mirror"
        mirror.install(path / "mirror")
        installation = f"provider_installation {{\n  filesystem_mirror {{ path = {json.dumps(str(plugins))} }}\n}}\n"
        (path / "cli.tfrc").write_text(installation)
        self.configure(contender)
        self.run("init")

    def configure(self, contender: Contender) -> None:
        (self._path / "main.tf").write_text(contender.configuration(self._endpoint))

    def want(self, size: int, release: str) -> None:
        (self._path / "terraform.tfvars.json").write_text(json.dumps({"size": size, "release": release}))

    def run(self, command: str, *options: str, peaks: list[int] | None = None, prefix: tuple[str, ...] = ()) -> float:
        """Returns the seconds that it took. With `peaks`, it adds the providers' peak memory, which costs time."""
        settings = {"TF_CLI_CONFIG_FILE": str(self._path / "cli.tfrc"), "TF_IN_AUTOMATION": "1", "TF_INPUT": "0"}
        with TemporaryFile("w+") as output:
            start = time.perf_counter()
            with subprocess.Popen(
                [*prefix, find_cli(), command, "-no-color", *options],
                cwd=self._path,
                env=os.environ | settings,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            ) as process:
                if peaks is not None:
                    peaks.append(peak_of_children(process))
            seconds = time.perf_counter() - start
            if process.returncode:
                output.seek(0)
                what = "is not empty" if (command, process.returncode) == ("plan", 2) else "failed"
                raise BenchmarkError(f"The {command} {what}.\n{output.read()[-1500:]}")
        return seconds

    def plan_nothing(self, prefix: tuple[str, ...] = ()) -> float:
        return self.run("plan", "-detailed-exitcode", prefix=prefix)

    def peak(self, prefix: tuple[str, ...] = ()) -> int:
        """The plugin's memory in a plan with nothing to change."""
        peaks: list[int] = []
        self.run("plan", "-detailed-exitcode", peaks=peaks, prefix=prefix)
        if not peaks[0]:
            raise BenchmarkError("No provider process was seen.")
        return peaks[0]

    def multiply_state(self, size: int) -> None:
        """Copies each resource's one instance in state under each name, since applying thousands would take minutes."""
        file = self._path / "terraform.tfstate"
        state = json.loads(file.read_text())
        for resource in state["resources"]:
            (first,) = map(json.dumps, resource["instances"])
            resource["instances"] = [
                json.loads(first.replace(names(1)[0], name)) | {"index_key": index}
                for index, name in enumerate(names(size))
            ]
        file.write_text(json.dumps(state))


def peak_of_children(process: subprocess.Popen[bytes]) -> int:
    """The most resident bytes that any one process below this one was seen to have, but for the CLI itself."""
    peak, parent, cli = 0, psutil.Process(process.pid), os.path.realpath(find_cli())
    while process.poll() is None:
        with suppress(psutil.Error):  # Terraform starts and ends a provider several times.
            for child in parent.children(recursive=True):
                if child.exe() != cli:  # That also leaves out a plugin between its fork and its exec.
                    peak = max(peak, child.memory_info().rss)
        time.sleep(_SAMPLE_SECONDS)
    return peak
