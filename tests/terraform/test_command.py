"""Command lines. Guards are dropped only from the plan that a destroy throws away."""

import pytest

from gcefleet.terraform.command import parse

DISK = 'resource "google_compute_disk" "data" {{\n  name = "data"\n  size = {size}\n}}\n'


@pytest.mark.parametrize(
    ("typed", "environment", "destroys"),
    [
        ("destroy -auto-approve", {}, True),
        ("-chdir=x plan -destroy", {}, True),
        ("apply --destroy=1 -var a=b", {}, True),
        ("plan", {"TF_CLI_ARGS": "'-destroy=T'"}, True),
        ("plan -destroy", {"TF_CLI_ARGS_plan": "-destroy=false"}, True),
        ("plan -destroy=false", {"TF_CLI_ARGS_plan": "-destroy"}, False),
        ("plan", {"TF_CLI_ARGS_plan": "-destroy", "TF_CLI_ARGS": "-destroy=0"}, False),
        ("plan", {"TF_CLI_ARGS": "-var 'note=no -destroy here'"}, False),
        ("plan", {"TF_CLI_ARGS_apply": "-destroy"}, False),
        ("plan -out -destroy", {}, False),
        ("plan -out destroy", {}, False),
        ("apply -destroy saved.plan", {}, False),
    ],
)
def test_a_destroy_is_recognised_as_terraform_reads_its_options(typed, environment, destroys):
    assert parse(typed.split(), environment).destroys == destroys


def test_the_general_variable_wins_over_that_of_the_subcommand():
    command = parse(["state", "list"], {"TF_CLI_ARGS": "-state=general", "TF_CLI_ARGS_state_list": "-state=own"})
    assert (command.name, command.value("state")) == ("state list", "general")


def test_an_option_is_seen_behind_the_value_of_one_that_we_do_not_know():
    assert parse(["init", "-backend-config", "a=b", "-migrate-state"], {}).has("migrate-state")


@pytest.mark.parametrize(("typed", "plan"), [("p", "p"), ("-var a=b", None), ("-var a=b p", "p"), ("-- -p", "-p")])
def test_the_saved_plan_is_in_the_folder_that_chdir_names(tmp_path, typed, plan):
    assert parse([f"-chdir={tmp_path}", "apply", *typed.split()], {}).plan_file == (plan and tmp_path / plan)


@pytest.mark.long
def test_a_disk_that_shrinks_is_refused_unless_terraform_really_destroys(workspace):
    workspace.write(DISK.format(size=20))
    workspace.apply()
    workspace.write(DISK.format(size=10))
    workspace.env["TF_CLI_ARGS_plan"] = "-destroy"

    assert [each.summary for each in workspace.plan("-destroy=false", check=False).errors] == ["A disk cannot shrink"]
    assert workspace.plan("-destroy=1").actions == {"google_compute_disk.data": "delete"}
    workspace.env["TF_CLI_ARGS"] = "-destroy=0"
    assert workspace.plan(check=False).errors
