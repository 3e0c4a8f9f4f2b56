"""The image and template data sources."""

import pytest

from tests.support.template_configs import GLOBAL, KINDS, REGIONAL, full_template, sent, template
from tests.support.terraform import PROJECT


@pytest.mark.parametrize("kind", KINDS)
def test_a_template_is_shown_as_its_resource_is(driver, kind):
    web = driver.create(kind, **full_template(), labels={"team": "web"})
    found = driver.data(kind, name="web").state
    for attribute in ("id", "project", "region", "self_link", "metadata", "enable_display", "scheduling"):
        assert found[attribute] == web[attribute]
    assert found["labels"] == found["terraform_labels"] == web["effective_labels"]


@pytest.mark.parametrize("attribute", ["id", "self_link"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_link_serves_as_a_name(driver, kind, attribute):
    web = driver.create(kind, **template(region="us-east1"))
    driver.configure(project="elsewhere")
    assert driver.data(kind, name=web[attribute]).state["id"] == web["id"]


def test_a_unique_link_does_not_find_a_successor(driver):
    web = driver.create(GLOBAL, **template())
    link = web["self_link_unique"]
    assert driver.data(GLOBAL, self_link_unique=link).state["id"] == web["id"]
    web.edit(machine_type="e2-small")
    assert [error.path for error in driver.data(GLOBAL, self_link_unique=link, check=False).errors] == [
        ("self_link_unique",)
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_a_filter_must_match_one_unless_the_newest_is_wanted(driver, kind):
    for name in ("web-b", "web-c", "web-a"):
        driver.create(kind, **template(name=name))
    assert driver.data(kind, filter="name = web-b").state["name"] == "web-b"
    assert driver.data(kind, filter="name eq web-.*", most_recent=True).state["name"] == "web-a"
    for text in ("name eq web-.*", "name = none", "((("):
        assert [error.path for error in driver.data(kind, filter=text, check=False).errors] == [("filter",)]


def test_an_image_of_the_same_project_is_shown_with_its_project(driver, cloud):
    cloud.write("POST", "global/images", {"name": "app"})
    driver.create(GLOBAL, **template())
    properties = sent(cloud) | {"disks": [{"boot": True, "initializeParams": {"sourceImage": "global/images/app"}}]}
    cloud.write("POST", "global/instanceTemplates", {"name": "theirs", "properties": properties})
    [disk] = driver.data(GLOBAL, name="theirs").state["disk"]
    assert disk["source_image"] == f"projects/{PROJECT}/global/images/app"


@pytest.mark.parametrize(
    ("kind", "config", "words"),
    [
        ("image", {}, "Set one of"),
        ("image", {"name": "a", "family": "b"}, "Set only one of"),
        ("image", {"name": "absent"}, "was not found"),
        ("image", {"family": "absent"}, "was not found"),
        (GLOBAL, {"name": "absent"}, "was not found"),
        (GLOBAL, {"self_link_unique": "web"}, "self_link_unique of a template"),
        (REGIONAL, {}, "Set one of"),
        (REGIONAL, {"name": "a/b"}, "name or the link"),
    ],
)
def test_errors(driver, kind, config, words):
    [error] = driver.data(kind, check=False, **config).errors
    assert words in error.detail
