"""Which resources of a module are created before they are destroyed."""

from pathlib import Path

import pytest

from gcefleet.terraform.ordering import created_first

FIRST = "lifecycle { create_before_destroy = true }"


def resource(name, *lines):
    return "\n".join([f'resource "t" "{name}" {{', *lines, "}\n"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (resource("b", FIRST), "b"),
        (resource("b", FIRST.replace("true", "false")), ""),
        (resource("b", FIRST, "inner {", 'x = "${t.a[0].id}/y"', "}"), "ab"),
        (resource("b", FIRST, "x = local.y") + "locals {\n y = data.d.z.id\n}\n" + 'data "d" "z" { x = t.a.id }', "ab"),
        (resource("b", FIRST, "x = [", "# t.a.id", '"not t.a.id", data.t.a.id, var.t.a,', "]"), "b"),
        (resource("b", "x = t.a.id") + resource("c", FIRST), ""),
        (resource("b", FIRST) + "moved {\n from = t.a[0]\n to = t.b\n}", "ab"),
        (resource("b", FIRST) + "moved {\n from = t.a[0]\n to = t.b\n}\n" + resource("a"), "b"),
    ],
)
def test_the_setting_spreads_along_references(text, expected):
    found = created_first({Path("main.tf"): text})
    assert "".join(name for name in "ab" if f"t.{name}" in found) == expected


def test_an_override_wins_in_either_syntax():
    in_json = '{"resource": {"t": {"a": {"lifecycle": {"create_before_destroy": %s}}}}}'
    for plain, value, expected in ((FIRST, "false", set()), ("", "true", {"t.a"})):
        files = {Path("main.tf"): resource("a", plain), Path("override.tf.json"): in_json % value}
        assert created_first(files) == expected
