"""What the plugin reads from the configuration's files."""

from pathlib import Path

import pytest

from gcefleet.compute.catalog import RESOURCES
from gcefleet.provider.context import PlanContext
from gcefleet.provider.state import State
from gcefleet.terraform import hcl
from gcefleet.terraform.command import Command

TYPE = "google_compute_disk"
DISK = RESOURCES[TYPE]({})
LIFECYCLE = "lifecycle {\n create_before_destroy = true\n replace_triggered_by = [a.b]\n}"
IN_JSON = '{"resource": {"%s": {"a": {"lifecycle": {"create_before_destroy": true, "replace_triggered_by": ["a.b"]}}}}}'


def context_of(text, name="main.tf"):
    Path(name).write_text(text)
    state = State(None)
    state.command = Command(name="plan")
    return PlanContext(state)


def answers(context):
    return context.never_creates_first(), context.may_replace(DISK), context.is_triggered(DISK)


def test_an_ordinary_plan_parses_nothing(monkeypatch):
    monkeypatch.delattr(hcl, "parse_module")
    context = context_of(f'provider "google" {{ alias = "b" }}\ndata "other" "a" {{}}\nresource "{TYPE}" "a" {{}}')
    assert (answers(context), context.looks_up(TYPE)) == ((True, False, False), False)
    assert context.replaced_by_other_blocks() == []


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("main.tf", f'resource "{TYPE}" "a" {{\n{LIFECYCLE}\n}}', (False, True, True)),
        ("main.tf.json", IN_JSON % TYPE, (False, True, True)),
        ("main.tf", f'resource "{TYPE}" "a" {{\n/* {LIFECYCLE} */\n}}', (True, False, False)),
        ("main.tf", f'resource "other" "a" {{\n b = {TYPE}.a.id\n{LIFECYCLE}\n}}', (False, False, False)),
    ],
)
def test_only_a_real_lifecycle_block_counts(name, text, expected):
    assert answers(context_of(text, name)) == expected


def test_a_file_that_cannot_be_parsed_may_hold_what_it_mentions():
    assert answers(context_of(f'resource "{TYPE}" "a" {{\n{LIFECYCLE}\n')) == (False, True, True)
    assert context_of(f'data "{TYPE}" "a" {{').looks_up(TYPE)


@pytest.mark.parametrize(("mark", "found"), [("", True), ("# ", False)])
def test_a_data_source_is_found(mark, found):
    assert context_of(f'{mark}data "{TYPE}" "a" {{}}').looks_up(TYPE) == found
