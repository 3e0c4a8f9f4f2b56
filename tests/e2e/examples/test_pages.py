"""The tutorial's and the examples' own commands, and the output that they show."""

import json
import shutil

import pytest

from tests.e2e.examples.reader import missing, reader, section, steps
from tests.e2e.examples.test_examples import WITH_OUR_SOURCE
from tests.support import tools
from tests.support.tools import ROOT

INDEX = (ROOT / "examples/README.md").read_text()
LEFT_BY_A_RUN = shutil.ignore_patterns(".terraform*", "*.tfstate*", "*.tfvars")


def resources_in(folder):
    return json.loads((folder / "terraform.tfstate").read_text())["resources"]


@pytest.mark.long
def test_the_tutorial_does_what_it_shows(cli, tmp_path):
    page = (ROOT / "docs/getting-started/tutorial.md").read_text()
    assert sum(bool(shown) for _, shown in steps(page)) == page.count("```text")
    with reader(cli, tmp_path, tmp_path) as user:
        user.follow(page)
    assert resources_in(tmp_path / "first-fleet") == []


@pytest.mark.long
@pytest.mark.parametrize("name", WITH_OUR_SOURCE)
def test_an_example_is_rehearsed_as_its_readme_says(name, tmp_path):
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=LEFT_BY_A_RUN)
    with reader("terraform", tmp_path, examples / name) as user:
        user.follow(section(INDEX, "Rehearsing"))
        user.follow((examples / name / "README.md").read_text())
    assert resources_in(examples / name) == []


@pytest.mark.long
def test_a_whole_stack_is_rehearsed_as_its_readme_says(cli, tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "examples/web-stack", tmp_path / "example", ignore=LEFT_BY_A_RUN)
    for registry in ("registry.terraform.io", "registry.opentofu.org"):  # In place of the download.
        (release := tmp_path / "mirror" / registry / "hashicorp/google/7.33.0").mkdir(parents=True)
        (release / tools.official_provider().parent.name).symlink_to(tools.official_provider().parent)
    monkeypatch.setenv("TF_CLI_CONFIG_FILE", str(tmp_path / ".terraformrc"))
    (tmp_path / ".terraformrc").write_text(
        f'provider_installation {{\nfilesystem_mirror {{ path = "{tmp_path}/mirror" }}\n}}\n'
    )
    with reader(cli, tmp_path, folder) as user:
        user.follow((folder / "README.md").read_text())
    assert not (folder / "terraform.tfstate").exists()


@pytest.mark.long
def test_an_example_is_rehearsed_in_one_command(cli, tmp_path):
    folder = shutil.copytree(ROOT / "examples/hpc-cluster", tmp_path / "example", ignore=LEFT_BY_A_RUN)
    with reader(cli, tmp_path, folder) as user:
        user.follow(section(INDEX, "In one command"))
    assert not (folder / "terraform.tfstate").exists()


def test_shown_output_has_to_appear_in_order():
    output = "╷\n│ \x1b[31mError:\x1b[0m one\n│ two three\n"
    assert missing("Error: one two\n...\nthree\n", output) is None
    assert missing("three\nError: one\n", output) == "Error: one"
