"""Values between the shapes of the two providers and of Terraform."""

import json

import pytest

from gcefleet.standin.fit import Fit
from gcefleet.standin.members import UNKNOWN, Member, copy
from gcefleet.standin.records import StoredRecords
from gcefleet.standin.routing import Route
from gcefleet.standin.usage import Use
from gcefleet.terraform.command import Command
from gcefleet.terraform.values import DiagnosticError

TEXT = Member("string")


def fit_of(nesting="list"):
    """Each item has a name, our `extra` and their `colour`."""
    theirs = {"id": TEXT, "item": Member(nesting, {"name": TEXT, "note": TEXT, "colour": TEXT}, True)}
    ours = {"id": TEXT, "item": Member(nesting, {"name": TEXT, "note": TEXT, "extra": TEXT}, True)}
    return Fit(theirs, ours | {"deletion_policy": Member("string", computed=True, default="DELETE")}, lambda _: False)


def items(*names, **members):
    return {"id": "a", "item": [{"name": name, "note": None} | members for name in names]}


def extras(value):
    return {each["name"]: each["extra"] for each in value["item"]}


OURS = {"id": "a", "deletion_policy": "ABANDON", "item": [{"name": "a", "extra": "x"}, {"name": "b", "extra": ""}]}


@pytest.mark.parametrize("nesting", ["list", "set"])
def test_hidden_values_come_back_to_their_items(nesting):
    fit = fit_of(nesting)
    kept, shown = json.loads(json.dumps(fit.additions(OURS))), fit.to_shown(copy(OURS))
    assert shown == {"id": "a", "item": [{"name": "a", "colour": None}, {"name": "b", "colour": None}]}
    shown["item"].reverse() if nesting == "set" else None
    restored = fit.to_ours(shown, kept)
    assert (extras(restored), restored["deletion_policy"]) == ({"a": "x", "b": None}, "ABANDON")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("b", {"b": None}),
        ("ba", {"b": None, "a": "x"}),
        ("cab", {"c": None, "a": "x", "b": None}),
        ("cb", {"c": "x", "b": None}),
    ],
)
def test_a_setting_of_someone_else_follows_its_item_through_an_edit_of_the_list(names, expected):
    assert extras(fit_of().config_to_ours(items(*names, colour=None), OURS)) == expected


def test_a_setting_that_the_configuration_had_is_reset():
    assert extras(fit_of().config_to_ours(items("a", colour=None), OURS, ["item.extra"])) == {"a": None}


@pytest.mark.parametrize(("ignored", "kept"), [({("item",)}, "x"), ({()}, None), (set(), None)])
def test_only_a_block_that_repeats_the_state_counts_as_ignored(ignored, kept):
    fit, prior, config = fit_of(), items("a", "b", note="", colour=""), items("a", "b", note="", colour="")
    config["item"][1]["note"] = None
    before = items("a", "b", extra="x")
    wanted = fit.config_to_ours(config, before, ["item.extra"], fit.copied(config, prior, ignored))
    assert extras(wanted) == {"a": kept, "b": None}


def test_an_edit_of_one_item_is_not_taken_for_what_ignore_changes_repeats():
    fit, prior, config = fit_of(), items("a", "b", colour=""), items("a", "b", colour="")
    assert (fit.repeated(config, prior, {("item",)}), fit.repeated(config, prior, {("id",)})) == (
        {"item.colour"},
        set(),
    )
    config["item"][1]["colour"] = "red"
    assert fit.repeated(config, prior, {("item",)}) == set()


def test_an_argument_of_theirs_stands_in_the_way_once_it_is_set_or_may_be():
    fit, written = fit_of(), {("item", "colour")}
    assert list(fit.obstacles(items("a", colour=None), written)) == []
    assert list(fit.obstacles(items("a", colour=""), written)) == [("item.colour", True)]
    assert list(fit.obstacles(items("a", colour=UNKNOWN), written)) == [("item.colour", False)]
    assert list(fit.obstacles({"item": UNKNOWN}, written)) == [("item.colour", False)]
    assert list(fit.obstacles({"item": UNKNOWN}, set())) == []


async def test_a_hidden_deletion_policy_is_not_guessed_when_the_state_cannot_be_read(tmp_path):
    (tmp_path / "state").write_text('{"encrypted_data": "..."}')
    records, route = StoredRecords(Command("apply", {"state": [str(tmp_path / "state")]})), Route("t", fit_of(), Use())
    await records.of(route, {"id": "a"})
    with pytest.raises(DiagnosticError, match="cannot read the state"):
        records.refuse_blind_destroy(route, {"id": "a"})
