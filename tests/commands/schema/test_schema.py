import io
import os
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner

from gcefleet.cli.main import main
from gcefleet.commands.schema import diff, dump, format
from gcefleet.commands.schema.diff import compare
from gcefleet.compute.catalog import RESOURCES
from gcefleet.model import Effect
from gcefleet.model.diff import chains
from gcefleet.model.effects import effect

SNAPSHOT = Path(__file__).with_name("snapshot.json")


def side(fields=None, **rest):
    fields = {path: {"type": "string", "mode": "optional"} | facts for path, facts in (fields or {}).items()}
    dump = {"provider": {"fields": {}}, "resources": {"r": {"fields": fields, **rest}}, "data_sources": {}}
    return format.Side(msgspec.convert(dump, format.Dump))


def breaks(old, new):
    return [each.finding.path for each in compare(old, new).found if each.finding.level == "breaking"]


def test_the_snapshot_is_current():
    now = dump.dump()
    if format.as_text(now) != SNAPSHOT.read_text():
        changes = diff.as_text(compare(format.read(io.BytesIO(SNAPSHOT.read_bytes())), format.Side(now)))
        pytest.fail(f"The schema differs from its snapshot. If you mean it, run `make schema`.\n{changes}")


def test_becoming_write_only_breaks_and_so_does_the_way_back():
    plain, hidden = side({"key": {}}), side({"key": {"write_only": True}})
    assert (breaks(plain, hidden), breaks(hidden, plain)) == (["key"], ["key"])


def test_a_constraint_on_new_fields_alone_breaks_nothing():
    pair = side({"a": {}, "b": {}}, constraints=[{"kind": "custom", "name": "all_or_none", "fields": ["a", "b"]}])
    assert (breaks(side(), pair), breaks(side({"a": {}}), pair)) == ([], [""])


@pytest.mark.long
def test_terraform_sees_the_same_schema(workspace):
    told = workspace.run("providers", "schema", "-json").stdout
    assert compare(format.read(io.BytesIO(told.encode())), format.Side(dump.dump())).found == []


@pytest.mark.parametrize(
    ("loose", "tight"),
    [
        ({}, {"mode": "required"}),
        ({"mode": "optional+computed"}, {}),
        ({"mode": "optional+computed"}, {"mode": "computed"}),
        ({}, {"replaces": "sometimes"}),
        ({"replaces": "sometimes"}, {"replaces": "always"}),
        ({}, {"max_items": 3}),
        ({}, {"min_items": 1}),
        ({"min_items": 1}, {"min_items": 2}),
        ({"max_length": 3}, {"max_length": 2}),
        ({"maximum": 3}, {"maximum": 2}),
        ({}, {"pattern": "a+"}),
        ({}, {"custom": "check_range"}),
        ({}, {"choices": ["A"]}),
        ({"minimum": 0}, {"minimum": 1}),
        ({"choices": ["A", "B"]}, {"choices": ["A"]}),
        ({"suppresses": ["pinned"]}, {}),
    ],
)
def test_only_tightening_breaks(loose, tight):
    assert breaks(side({"a": loose}), side({"a": tight})) == ["a"]
    assert breaks(side({"a": tight}), side({"a": loose})) == []


@pytest.mark.parametrize("change", [{"type": "number"}, {"block": True}, {"default": "x"}])
def test_some_changes_break_both_ways(change):
    assert breaks(side({"a": {}}), side({"a": change})) == breaks(side({"a": change}), side({"a": {}})) == ["a"]


def test_a_block_comes_and_goes_as_one():
    block = side({"a": {"block": True}, "a.b": {"mode": "required"}})
    assert (breaks(side(), block), breaks(block, side())) == ([], ["a"])


def test_an_added_import_form_breaks_only_if_it_hides_one():
    old = side(import_forms=["{zone}/{name}"])
    assert not breaks(old, side(import_forms=["{zone}/{name}", "{name}"]))
    assert breaks(old, side(import_forms=["{project}/{name}", "{zone}/{name}"]))


def test_a_conflict_breaks_only_between_fields_that_existed():
    both = {"a": {}, "b": {}}
    new = side(both, constraints=[{"kind": "at_most_one", "fields": ["a", "b"]}])
    assert breaks(side(both), new)
    assert not breaks(side({"a": {}}), new)


def test_names_stay_text():
    assert "`\\x60\\x1b\\n# x` is new" in diff.as_markdown(compare(side(), side({"`\x1b\n# x": {}})))


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "is empty"), (b"{", "damaged"), (b'{"gcefleet_schema": 2}', "version 2"), (b'{"a":' * 99999, "too deeply")],
    ids=["empty", "cut", "later", "deep"],
)
def test_unreadable_input(content, words):
    result = CliRunner().invoke(main, ["schema", "diff", "-", str(SNAPSHOT)], input=content)
    assert (result.exit_code, words in result.output) == (2, True)


def test_the_dump_and_the_reference_agree_on_what_replaces():
    """tests/dev/reference holds the reference against real plans."""
    said = {}
    for name, facts in dump.dump().resources.items():
        resource = RESOURCES[name]
        for chain in chains(resource):
            path = ".".join(field.name for field in chain)
            if facts.fields[path].mode != "computed" and path != "id" and not chain[-1].may_replace:
                replaces = effect(resource, chain) in (Effect.REPLACES, Effect.GUARDED)
                said[name, path] = (facts.fields[path].replaces == "always", replaces)
    assert [key for key, (dumped, documented) in said.items() if dumped != documented] == []
    assert said["google_compute_instance_template", "labels"] == (True, True)
    assert said["google_compute_instance", "labels"] == (False, False)


def test_a_new_field_breaks_if_its_default_replaces():
    assert breaks(side(), side({"a": {"default": "x", "replaces": "always"}})) == ["a"]
    for harmless in ({"default": "x"}, {"replaces": "always"}, {"default": False, "replaces": "always"}):
        assert not breaks(side(), side({"a": harmless}))


def test_an_enum_breaks_when_another_edit_of_old_values_replaces():
    def enum(choices, *edits):
        return side({"a": {"replaces": "sometimes", "choices": list(choices), "replacing_edits": edits}})

    one, two = enum("AB", "A to B"), enum("AB", "A to B", "B to A")
    assert breaks(one, two) == ["a"]
    assert [each.finding.level for each in compare(two, one).found] == ["other"]
    assert not breaks(one, enum("ABC", "A to B", "A to C"))


def constrained(kind, names):
    return {"constraints": [{"kind": kind, "fields": list(names)}]}


@pytest.mark.parametrize(
    ("loose", "tight"),
    [
        ({}, {"rules": {"x": "error"}}),
        ({"rules": {"x": "warning"}}, {"rules": {"x": "error"}}),
        ({}, {"constraints": [{"kind": "custom", "name": "x"}]}),
        (constrained("at_most_one", "ab"), constrained("at_most_one", "abc")),
        (constrained("at_least_one", "abc"), constrained("at_least_one", "ab")),
        (constrained("at_most_one", "ab"), constrained("exactly_one", "ab")),
        (constrained("at_least_one", "ab"), constrained("exactly_one", "ab")),
        ({"import_forms": ["{zone}/{name}", "{name}"]}, {"import_forms": ["{zone}/{name}"]}),
        ({"identity": {"name": {"type": "string", "mode": "required"}}}, {}),
    ],
)
def test_only_tightening_a_type_breaks(loose, tight):
    fields = {name: {} for name in "abc"}
    assert breaks(side(fields, **loose), side(fields, **tight)) == [""]
    assert breaks(side(fields, **tight), side(fields, **loose)) == []


def test_another_id_breaks():
    assert breaks(side(id="{name}"), side(id="{zone}/{name}")) == [""]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_from_windows_reads_the_same(encoding):
    clean = side({"a": {"default": "x"}})
    assert format.read(io.BytesIO(format.as_text(clean.dump).replace("\n", "\r\n").encode(encoding))) == clean


@pytest.mark.long
@pytest.mark.parametrize(("new", "code"), [(side({"a": {}}), 0), (side({"a": {"mode": "required"}}), 1)])
def test_a_closed_pipe_keeps_the_exit_code(tmp_path, new, code):
    (tmp_path / "old").write_text(format.as_text(side().dump))
    (tmp_path / "new").write_text(format.as_text(new.dump))
    reader, writer = os.pipe()
    os.close(reader)
    command = [Path(sys.executable).with_name("gcefleet"), "schema", "diff", "old", "new"]
    result = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (code, b"")
