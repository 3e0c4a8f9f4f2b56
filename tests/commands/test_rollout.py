"""gcefleet rollout"""

import pytest
from click.testing import CliRunner

from gcefleet.cli.main import main
from gcefleet.client import compute
from tests.support.rollout_site import MEMBERS, Site
from tests.support.terraform import PROJECT

REPLACING = ("--most-disruptive-allowed-action", "replace")


@pytest.fixture
def site(driver, emulator, cloud, monkeypatch):
    monkeypatch.setattr(compute, "FIRST_POLL_DELAY", 0.002)
    return Site(driver, emulator, cloud).build(instance_lifecycle_policy=[{"on_failed_health_check": "DO_NOTHING"}])


@pytest.fixture
def rollout(emulator):
    def run(*arguments, answer=None, group="db"):
        where = ("--project", PROJECT, "--endpoint", emulator.endpoint)
        return CliRunner().invoke(main, ["rollout", group, *where, *arguments], input=answer, catch_exceptions=False)

    return run


def test_it_shows_its_plan_asks_and_rolls(site, rollout):
    site.move_to("new")
    result = rollout(*REPLACING, "--last", "db-1", answer="y\n")
    assert result.output.splitlines()[2:] == [
        *(f"  db-{number} (REPLACE)" for number in (2, 3, 1)),
        "",
        "Go on? [y/N]: y",
        *(line for number in (2, 3, 1) for line in (f"Updating db-{number}.", f"db-{number} is ready.")),
        "Updated 3 members.",
    ]
    assert (site.record.disrupted(), site.record.most_unavailable()) == (["db-2", "db-3", "db-1"], 1)
    assert "are up to date" in rollout().output


@pytest.mark.parametrize(("flags", "answer", "code"), [(["--dry-run", "--yes"], None, 0), ([], "n\n", 1), ([], "", 1)])
def test_without_a_yes_it_touches_nothing(site, rollout, flags, answer, code):
    site.move_to("new")
    result = rollout(*REPLACING, *flags, answer=answer)
    assert (result.exit_code, "db-3 (REPLACE)" in result.output, site.waves()) == (code, True, [])


def test_a_terminal_gets_a_bar(site, rollout, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    site.move_to("labelled")
    assert "3/3" in rollout("--yes").output


def test_it_goes_no_further_than_it_was_allowed_or_showed(site, rollout, monkeypatch):
    site.move_to("new")
    refused = rollout("--yes")
    assert (refused.exit_code, "takes REPLACE, and the most that is allowed is REFRESH" in refused.output) == (1, True)
    site.move_to("labelled")
    monkeypatch.setattr("click.confirm", lambda *_, **__: site.move_to("new"))
    assert ("The plan did not show this" in rollout(*REPLACING).output, site.waves()) == (True, [])


def test_it_says_where_it_stopped(site, rollout, emulator, cloud):
    emulator.set_capacity(cloud.vms()["db-2"]["zone"].rpartition("/")[2], "c2", 0)
    site.move_to("scarce")
    result = rollout(*REPLACING, "--yes")
    assert (result.exit_code, "db-2 did not come back" in result.output) == (1, True)
    assert "Done: db-1\nNot back yet: db-2\nLeft: db-3" in result.output


@pytest.mark.parametrize(("flag", "action"), [("--restart", "RESTART"), ("--recreate", "REPLACE")])
@pytest.mark.parametrize("answer_is_lost", [False, True])
def test_it_mends_a_sick_member_once(site, rollout, emulator, flag, action, answer_is_lost):
    emulator.control("unhealthy", {"name": "db-2"})
    if answer_is_lost:
        emulator.fail("regionInstanceGroupManagers.applyUpdatesToInstances", 503, "backendError", when="after")
    result = rollout(flag, "db-2", "--yes")
    assert (result.exit_code, "which is down" in result.output, "These members are down" in result.output) == (
        0,
        True,
        False,
    )
    assert [(each.member, each.action) for each in site.record.disruptions()] == [("db-2", action)]


def test_restarts_of_healthy_members_keep_to_the_limit(site, rollout):
    assert rollout("--restart", ",".join(MEMBERS), "--yes").exit_code == 0
    assert (site.record.disrupted(), site.record.most_unavailable()) == (MEMBERS, 1)


def test_names_alone_narrow_the_rollout(site, rollout):
    site.move_to("labelled")
    assert (rollout("db-3", "--yes").exit_code, site.waves()) == (0, [["db-3"]])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--restart"], "need the names"),
        (["--restart", "--recreate", "db-1"], "only one of"),
        (["--recreate", "db-1", "--most-disruptive-allowed-action", "RESTART"], "REPLACE is more than"),
        (["--recreate", "db-\x1b[2J9"], r"no VM named db-\x1b[2J9"),
        (["--last", "db1"], "which the group lacks"),
        (["--first", "db-1,db-2", "--last", "db-2"], "more than once"),
        (["--timeout", "5"], "a duration"),
        (["--max-unavailable", "0"], "--max-unavailable"),
    ],
)
def test_bad_input_is_refused(site, rollout, arguments, words):
    site.move_to("labelled")
    result = rollout(*arguments, "--yes")
    assert (result.exit_code > 0, words in result.output, site.waves()) == (True, True, [])


def test_a_group_that_is_not_there_is_an_error(site, rollout):
    assert "Did you mean us-central1/db?" in rollout(group="dbs").output
