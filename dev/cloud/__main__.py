"""make test-cloud: record the scenarios on a real project, verify the emulator against them, and clean up."""

import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import click

from dev.cloud import cleaning
from dev.cloud.scenarios import SCENARIOS
from gcefleet.client.errors import ClientError
from gcefleet.commands.status.report import StatusError
from tests.support.tools import TOOLS

ROOT = Path(__file__).resolve().parents[2]
GCEFLEET = Path(sys.executable).with_name("gcefleet")
ENDPOINT_VARIABLE = "GOOGLE_COMPUTE_CUSTOM_ENDPOINT"
_FORMS = {
    "PROJECT": (r"([a-z0-9.-]+:)?[a-z][a-z0-9-]{4,28}[a-z0-9]", "a project id, such as my-project-123"),
    "ZONE": (r"[a-z]+-[a-z]+[0-9]+-[a-z]", "a zone, such as us-central1-a"),
    "ENDPOINT": (r"https?://[^/\s]+/compute/v1/", "an address such as http://127.0.0.1:8787/compute/v1/"),
    "CLEAN": (r"gcefleet-[0-9a-f]{8}", "the prefix of an earlier run, such as gcefleet-0a1b2c3d"),
    "ONLY": (rf"(({'|'.join(SCENARIOS)})(,|$))+", f"some of {','.join(SCENARIOS)}"),
}


def _checked(context, option, value):
    name = option.name.upper()
    form, example = _FORMS[name]
    if (value is None and name == "PROJECT") or (value is not None and not re.fullmatch(form, value)):
        raise click.UsageError(f"{name} must be {example}" + (f", not {value!r}." if value else "."))
    return value


@click.command()
@click.option("--project", callback=_checked)
@click.option("--zone", default="us-central1-a", callback=_checked)
@click.option("--endpoint", callback=_checked, help="An emulator to take Google's place.")
@click.option("--only", callback=_checked, help="Scenarios, with commas between.")
@click.option("--clean", callback=_checked, help="Only remove what the run with this prefix left.")
@click.option("--yes", default="", help="1 answers the question.")
@click.option("--out", type=click.Path(path_type=Path), default=ROOT / "cloud-runs", help="Where to keep the results.")
def main(project, zone, endpoint, only, clean, yes, out):
    if endpoint:
        os.environ[ENDPOINT_VARIABLE] = endpoint
    endpoint = os.environ.get(ENDPOINT_VARIABLE)
    run = clean or f"gcefleet-{secrets.token_hex(4)}"
    names = [] if clean else [name for name in SCENARIOS if not only or name in only.split(",")]
    cli = _find_cli() if names else None
    where = f"the project {project}, " + (f"at {endpoint}" if endpoint else "on Google Cloud")
    click.echo(f"This deletes everything named {run}-* in {where}." if clean else _offer(names, where, zone, run))
    if yes != "1" and not (sys.stdin.isatty() and click.prompt("Type yes to go on", "no") == "yes"):
        sys.exit("Nothing was done. Answer yes at a terminal, or give YES=1.")
    try:
        cleaning.find(project, run)  # Whoever cannot look for leftovers should make none.
    except (ClientError, StatusError) as failure:
        sys.exit(f"Nothing was done, since the project cannot be read: {failure}")

    folder, outcomes, signals = out.resolve() / run, dict.fromkeys(names, "not run"), _note_signals()
    try:
        for name in names:
            click.echo(f"\n{name}: {SCENARIOS[name].asks}")
            passed = _record(cli, folder, project, zone, run, name, signals)
            outcomes[name] = "passed" if passed else "interrupted" if signals else "FAILED"
            if signals or (not passed and _clean_up(project, run)):
                break
    finally:
        left = _clean_up(project, run)
    verdicts = {name: _verify(folder / f"{name}.jsonl") for name in names}

    for name in names:
        click.echo(f"{name:10}{outcomes[name]:13}{verdicts[name][1]}")
    if names:
        click.echo(f"\nThe cassettes, the lists of differences and Terraform's logs are in {folder}")
    if left:
        again = ["make", "test-cloud", f"PROJECT={project}", f"CLEAN={run}"]
        again += [f"ENDPOINT={endpoint}"] if endpoint else []
        click.echo("\n".join(["LEFT BEHIND, and it may cost money:", *left, f"Remove it with: {shlex.join(again)}"]))
    else:
        click.echo(f"Nothing named {run}-* is left.")
    well = not left and all(outcomes[name] == "passed" and verdicts[name][0] for name in names)
    sys.exit(130 if signals else 0 if well else 1)


def _offer(names, where, zone, run):
    rows = "\n".join(f"  {name:10}VMs: {SCENARIOS[name].most_vms}  {SCENARIOS[name].asks}" for name in names)
    return (
        f"This creates resources in {where}, in {zone} and its region. On Google Cloud that costs money.\n\n{rows}\n\n"
        "One after the other, each scenario makes a network, a subnetwork and at most that many e2-micro VMs, with\n"
        "10 GB standard disks and no external address. Most add a template and a managed group, and one an internal\n"
        f"address. All are named {run}-*, and those that take labels have gcefleet-run={run}.\n"
        "Nothing else is changed. They are deleted at the end, also after a failure or Ctrl-C."
    )


def _find_cli():
    for name in ("terraform", "tofu"):
        if found := shutil.which(name, path=TOOLS / name / "bin") or shutil.which(name):
            return found
    raise click.ClickException("This needs terraform or tofu, 1.11 or later, on PATH.")


def _note_signals():
    """A signal ends the scenario, and never the clean-up."""
    signals = []
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, lambda number, _: signals.append(number))
    return signals


def _record(cli, folder, project, zone, run, name, signals):
    (folder / name).mkdir(parents=True)
    play = [sys.executable, "-m", "dev.cloud.play", cli, folder / name, project, zone, run, name]
    command = [GCEFLEET, "run", "--record", folder / f"{name}.jsonl", "--", *play]
    child = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        while not signals:
            with suppress(subprocess.TimeoutExpired):
                return child.wait(0.1) == 0
        os.killpg(child.pid, signal.SIGINT)
        child.wait(60)
    except (subprocess.TimeoutExpired, ProcessLookupError):
        pass
    finally:
        _end_group(child)
    return False


def _end_group(child):
    """Nothing may go on creating while the clean-up deletes."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def _clean_up(project, run):
    """Returns lines about what is left."""
    cleaning.say("\nCleaning up. Ctrl-C does not stop this.")
    try:
        return [f"  {path}\n    {cleaning.gcloud_command(path)}" for path in cleaning.sweep(project, run)]
    except ClientError as failure:
        return [f"  Whatever is named {run}-*: the project cannot be read. {failure}"]


def _verify(cassette):
    """Whether the emulator agrees, and the verdict."""
    if not cassette.exists():
        return False, ""
    done = subprocess.run([GCEFLEET, "emulator", "--verify", cassette], capture_output=True, text=True)
    report = done.stdout + done.stderr
    cassette.with_suffix(".txt").write_text(report)
    return done.returncode == 0, report.strip().rpartition("\n")[2]


if __name__ == "__main__":
    main(prog_name="make test-cloud")
