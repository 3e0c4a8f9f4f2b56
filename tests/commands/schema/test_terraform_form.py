import json

import pytest
from click.testing import CliRunner

from gcefleet.cli.main import main

OPTIONAL = {"type": "string", "optional": True}
REQUIRED = {"type": "string", "required": True}
NEEDED = {"type": "string", "required_for_import": True}
SPARE = {"type": "string", "optional_for_import": True}


def provider(**block):
    return {"resource_schemas": {"r": {"block": block}}}


def nested(members, mode="list", **counts):
    inner = {"nesting_mode": mode, "attributes": members, **counts}
    return provider(attributes={"a": {"optional": True, "nested_type": inner}})


def block(mode="list", **counts):
    return provider(block_types={"a": {"nesting_mode": mode, "block": {}, **counts}})


def identified(**parts):
    return provider() | {"resource_identity_schemas": {"r": {"attributes": parts}}}


@pytest.fixture
def diff(tmp_path):
    def run(old, new, *options):
        for file, providers in (("old", old), ("new", new)):
            schemas = {f"registry.terraform.io/hashicorp/{name}": each for name, each in providers.items()}
            (tmp_path / file).write_text(json.dumps({"format_version": "1.0", "provider_schemas": schemas}))
        result = CliRunner().invoke(main, ["schema", "diff", str(tmp_path / "old"), str(tmp_path / "new"), *options])
        return result.exit_code, result.output

    return run


@pytest.mark.parametrize(
    ("old", "new", "words", "code_back"),
    [
        (provider(), {}, "Resource r was removed", 0),
        (nested({"b": OPTIONAL}), nested({}), "a.b was removed", 0),
        (nested({"b": OPTIONAL}), nested({"b": REQUIRED}), "a.b is now required", 0),
        (nested({"b": OPTIONAL | {"computed": True}}), nested({"b": OPTIONAL}), "a.b is no longer computed", 0),
        (nested({}), nested({}, min_items=1), "least item count from 0 to 1", 0),
        (nested({}), nested({}, "set"), "from list(object) to set(object)", 1),
        (nested({}), block(), "is now a block", 1),
        (block(), block(min_items=1), "a is now required", 0),
        (block(), block(max_items=1), "greatest item count from none to 1", 0),
        (identified(name=SPARE), identified(name=NEEDED), "name of its identity is now required", 0),
        (identified(name=NEEDED, zone=SPARE), identified(name=NEEDED), "zone of its identity was removed", 0),
    ],
)
def test_a_break_and_its_reverse(diff, old, new, words, code_back):
    code, output = diff({"google": old}, {"google": new})
    assert (code, words in output, "Breaking changes: 1." in output) == (1, True, True)
    assert "does not give them: defaults; forced replacement" in output
    assert diff({"google": new}, {"google": old})[0] == code_back


def test_identities_are_unchecked_if_one_side_has_none(diff):
    code, output = diff({"google": identified(name=NEEDED)}, {"google": provider()})
    assert (code, "; identities." in output) == (0, True)


def test_the_choice_of_provider(diff):
    old = {"google-beta": provider(), "google": provider(), "random": provider()}
    new = old | {"google-beta": {}}
    assert diff(old, new)[0] == 0
    assert (
        diff(old, new, "--provider", "google-beta")[0] == diff(old, new, "--provider", "hashicorp/google-beta")[0] == 1
    )
    for code, output in (diff(old, new, "--provider", "beta"), diff({"random": {}, "null": {}}, new)):
        assert (code, "hashicorp/random. Name one of them with --provider" in output) == (2, True)
