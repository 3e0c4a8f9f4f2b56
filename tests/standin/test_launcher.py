"""The command's streams, signals and exit code."""

import os
import signal
import subprocess
import sys
import time

import pytest

from gcefleet.standin.launcher import CommandError, launch

REPORTER = """
import signal, sys, os
for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(each, lambda number, _: os.write(1, b"%d\\n" % number))
print("ready", flush=True)
sys.stdin.read()
"""


def test_streams_and_exit_code_pass_through(user):
    done = user.run("--", "sh", "-c", "cat; echo aside >&2; exit 2", stdin="typed", code=2)
    assert (done.stdout, done.stderr) == ("typed", "aside\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_death_by_signal_is_repeated(user, number):
    user.run("--", "sh", "-c", f"kill -{int(number)} $$", code=-number)


def test_bad_commands_are_named(user):
    assert "'terrafrom'" in user.run("--", "terrafrom", code=127).stderr
    assert "needs --emulator" in user.run("--scenario", "x.toml", "--", "true", code=2).stderr


@pytest.mark.parametrize(("command", "hint"), [("plan", "`terraform plan`"), ("terraform plan", "the quotes")])
def test_a_slip_in_the_command_gets_a_hint(monkeypatch, tmp_path, command, hint):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CommandError, match=hint) as failure:
        launch([command])
    assert failure.value.code == 127


def test_each_signal_arrives_once_whether_sent_to_the_group_or_to_gcefleet(user):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with user.start("--", sys.executable, "-c", REPORTER, start_new_session=True, **pipes) as running:
        assert running.stdout.readline() == "ready\n"
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            for send in (os.killpg, os.kill):
                send(running.pid, number)
                assert running.stdout.readline() == f"{int(number)}\n"
                time.sleep(0.1)  # Signals that come together count as one.
        assert running.communicate()[0] == ""
    assert running.returncode == 0


def test_the_copy_of_the_users_tokens_goes_even_when_all_is_killed(user):
    (user.home / ".terraformrc").write_text('credentials "example.test" { token = "s3cret" }')
    with user.start(
        "--", "sh", "-c", "echo; exec sleep 600", start_new_session=True, stdout=subprocess.PIPE
    ) as running:
        running.stdout.readline()
        (copy,) = user.temp.glob("*/cli.tfrc")
        assert "s3cret" in copy.read_text()
        assert copy.stat().st_mode & 0o077 == 0
        os.killpg(running.pid, signal.SIGKILL)
    for _ in range(600):
        if not copy.parent.exists():
            break
        time.sleep(0.05)
    assert not copy.parent.exists()
