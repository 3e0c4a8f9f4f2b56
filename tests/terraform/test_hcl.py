"""The edge files. Terraform itself is the judge of the settings among them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from gcefleet.terraform import UnreadableError, hcl
from gcefleet.terraform.hcl import Item
from tests.support import tools

B = Item(("b",), '"x"')
# What each reads as, or None if Terraform refuses it.
SETTINGS = {
    "": [],
    'a { "b" = "x" }': [Item(("a",), [B])],
    '"a" = { b = "x", }': [Item(("a",), [B])],
    'a { b = "x", c = 1.5 d {} }': [Item(("a",), [B, Item(("c",), "1.5"), Item(("d",), [])])],
    'a h.test { b = "x" }': [Item(("a", "h.test"), [B])],
    'a = "${f("x")}"': [Item(("a",), '"${f("x")}"')],
    'a = "100%{ _0"': [Item(("a",), '"100%{ _0"')],
    'a = <<E\n} "\nE\nb = "x"': [Item(("a",), '<<E\n} "\nE\n'), B],
    '/* " */ b = "x" // "': [B],
    'b = "x",': [B],
    'a : "x"': None,
    'a = ["x" "y"]': None,
    'a = "x\nb = "y': None,
    'a = "x" /* b': None,
    "a {": None,
    "a {} }": None,
}


@pytest.mark.parametrize(("text", "items"), SETTINGS.items())
def test_settings_are_read_and_written_back(tmp_path, text, items):
    (file := tmp_path / "rc").write_text(text)
    if items is None:
        with pytest.raises(UnreadableError):
            hcl.read_settings(file)
    else:
        assert hcl.read_settings(file) == items
        file.write_text(hcl.write(items))
        assert hcl.read_settings(file) == items


def test_terraform_refuses_the_same_settings(cli, tmp_path):
    def is_refused(text):
        (tmp_path / "rc").write_text(text + "\n")
        environment = os.environ | {"TF_CLI_CONFIG_FILE": str(tmp_path / "rc")}
        return b"Error" in subprocess.run([tools.cli(cli), "version"], env=environment, capture_output=True).stderr

    assert list(filter(is_refused, SETTINGS)) == [text for text, items in SETTINGS.items() if items is None]


def test_a_list_keeps_its_commas(tmp_path):
    (tmp_path / "rc").write_text('a = [ "x", # one\n "y,", ], b = [[1], [2]]')
    items = hcl.read_settings(tmp_path / "rc")
    assert hcl.strings(items, "a") == ["x", "y,"]
    assert "".join(items[1].value.split()) == "[[1],[2]]"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_and_hcl_read_alike(tmp_path, encoding):
    (tmp_path / "a").write_text('# }\r\ncredentials "h.test" { /* { */\r\n token = "a//b#\\"" }', encoding)
    (tmp_path / "b").write_text(json.dumps({"credentials": {"h.test": {"token": 'a//b#"'}}}), encoding)
    items = hcl.read_settings(tmp_path / "a")
    assert items == hcl.read_settings(tmp_path / "b")
    assert hcl.strings(items[0].body, "token") == ['a//b#"']


@pytest.mark.parametrize("text", ['token = "s3cret', "s3cret {", 'a = ["s3cret"', '{"s3cret"', "s3cret }"])
def test_a_broken_file_is_named_and_not_quoted(tmp_path, text):
    (tmp_path / "broken").write_text(text)
    with pytest.raises(UnreadableError, match=r"Cannot read .*broken") as caught:
        hcl.read_settings(tmp_path / "broken")
    assert "s3cret" not in str(caught.value).removeprefix(f"Cannot read {tmp_path}")


def test_a_module_has_the_blocks_that_terraform_sees():
    text = """/*
resource "in" "comment" {
*/
resource one "a" { count = 1e3 }
resource /* odd */ "two" "b" {
  script = <<-EOT
    resource "in" "heredoc" {
    %{ for each in var.all ~}${each}%{ endfor }
  EOT
  # dynamic "not" {
  dynamic "disk" {
    for_each = { for k, v in var.disks : k => "${v}}" }
  }
}"""
    one, two = hcl.parse_module(Path("main.tf"), text)
    assert [(each.keys, each.line) for each in (one, two)] == [
        (("resource", "one", "a"), 4),
        (("resource", "two", "b"), 5),
    ]
    assert [each.keys for each in two.body] == [("script",), ("dynamic", "disk")]


def test_a_module_in_json_has_the_same_blocks():
    document = {"resource": {"one": {"a": {"lifecycle": {"b": "x"}}}}}
    assert hcl.parse_module(Path("main.tf.json"), json.dumps(document)) == hcl.parse_module(
        Path("main.tf"), 'resource "one" "a" {\n lifecycle { b = "x" }\n}'
    )


def test_a_repeated_key_in_json_hides_no_block():
    text = '{"resource": {"one": {"a": {}}, "one": {"b": {}}}, "resource": [{"two": {"c": {}}}]}'
    assert [each.keys[2] for each in hcl.parse_module(Path("main.tf.json"), text)] == ["a", "b", "c"]


def test_an_exponent_may_follow_any_operator():
    assert len(hcl.parse_module(Path("main.tf"), "a = [-1e3, 2*1e3]\nb = a?1e3:2")) == 2
