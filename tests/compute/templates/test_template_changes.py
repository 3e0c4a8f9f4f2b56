"""Edits, drift, imports and unknown values on templates that exist."""

import copy

import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.support.template_configs import BOOT, GLOBAL, KINDS, REGIONAL, full_template, sent, template
from tests.support.terraform import PROJECT, REGION

ATTRIBUTION = {"goog-terraform-provisioned": "true"}


def places(value, path=()):
    for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*path, step)
        if isinstance(inner, dict | list):
            yield from places(inner, (*path, step))


def unknown_at(config, path):
    holder = config = copy.deepcopy(config)
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = UNKNOWN
    return config


@pytest.mark.parametrize("kind", KINDS)
def test_any_value_may_be_unknown(driver, kind):
    config = full_template() | {"labels": {"a": "b"}, "metadata_startup_script": "true"}
    config |= {"project": PROJECT, "region": REGION}
    web = driver.create(kind, **config)
    for path in places(config):
        kept = path[-1] in ("turbo_mode", "igmp_query", "project", "region", "subnetwork_project")
        assert driver.resource(kind).plan(unknown_at(config, path)).action == "create", path
        assert web.plan(unknown_at(config, path), refresh=False).action == ("no-op" if kept else "replace"), path


def test_an_unknown_size_does_not_conflict_with_source_yet(driver):
    config = template(
        disk=[BOOT, {"source": "data", "auto_delete": False, "disk_size_gb": UNKNOWN}, {"source": UNKNOWN}]
    )
    assert driver.resource(GLOBAL).plan(config).diagnostics == []


@pytest.mark.parametrize(
    ("changes", "path"),
    [
        ({"machine_type": "e2-small"}, ("machine_type",)),
        ({"labels": {"team": "db"}}, ("effective_labels",)),
        ({"metadata_startup_script": "true"}, ("metadata_startup_script",)),
        ({"enable_display": True}, ("enable_display",)),
        ({"disk": [BOOT | {"auto_delete": False}]}, ("disk", 0, "auto_delete")),
        ({"scheduling": [{"automatic_restart": False}]}, ("scheduling", 0, "automatic_restart")),
        (
            {"network_interface": [{"network": "default", "access_config": [{}]}]},
            ("network_interface", 0, "access_config"),
        ),
    ],
)
def test_an_edit_replaces(driver, changes, path):
    web = driver.create(REGIONAL, **template())
    assert web.edit(**changes).replacing == [path]
    assert web.plan().action == "no-op"


def test_another_region_moves_a_subnetwork_that_is_given_by_name(driver, cloud):
    web = driver.create(GLOBAL, **template(network_interface=[{"subnetwork": "default"}]))
    assert web["region"] == REGION
    assert web.edit(region="us-east1").action == "replace"
    assert "/regions/us-east1/" in sent(cloud)["networkInterfaces"][0]["subnetwork"]


def test_a_pinned_setting_warns_instead_of_replacing(driver):
    web = driver.create(GLOBAL, **template(advanced_machine_features=[{"threads_per_core": 1}]))
    plan = web.plan(template(advanced_machine_features=[{"threads_per_core": 1, "turbo_mode": "ALL_CORE_MAX"}]))
    assert plan.action == "no-op"
    assert [warning.path for warning in plan.warnings] == [("advanced_machine_features", 0, "turbo_mode")]


def test_a_label_that_moves_to_the_provider_does_not_replace(driver):
    web = driver.create(GLOBAL, **template(labels={"team": "web"}))
    driver.configure(default_labels={"team": "web"})
    assert web.edit(labels=None).action == "update"
    assert web["terraform_labels"] == web["effective_labels"] == {"team": "web"} | ATTRIBUTION
    assert web.plan().action == "no-op"


@pytest.mark.parametrize(
    ("kind", "import_id"),
    [
        (GLOBAL, f"projects/{PROJECT}/global/instanceTemplates/web"),
        (GLOBAL, f"https://www.googleapis.com/compute/v1/projects/{PROJECT}/global/instanceTemplates/web"),
        (GLOBAL, f"{PROJECT}/web"),
        (GLOBAL, "web"),
        (REGIONAL, f"projects/{PROJECT}/regions/{REGION}/instanceTemplates/web"),
        (REGIONAL, f"{PROJECT}/{REGION}/web"),
        (REGIONAL, f"{REGION}/web"),
        (REGIONAL, "web"),
    ],
)
def test_import_forms(driver, kind, import_id):
    original, imported = driver.create(kind, **full_template()), driver.resource(kind)
    imported.import_(import_id)
    assert imported["id"] == original["id"]
    assert imported.plan(full_template()).action == "no-op"


@pytest.mark.parametrize(
    "changes",
    [
        {"name": None, "name_prefix": "web-"},
        {"labels": {"team": "web"}},
        {"metadata_startup_script": "true", "metadata": {"role": "web"}},
        {"region": REGION},
        {"network_interface": [{"network": "default", "subnetwork_project": "host"}]},
    ],
)
def test_what_an_import_cannot_tell_does_not_replace(driver, changes):
    original, imported = driver.create(GLOBAL, **template(**changes)), driver.resource(GLOBAL)
    imported.import_(original["id"])
    imported.apply(template(**changes))
    assert imported["numeric_id"] == original["numeric_id"]
    assert imported.plan().action == "no-op"


@pytest.mark.parametrize("kind", KINDS)
def test_drift(driver, cloud, kind):
    web = driver.create(kind, **template())
    body = {"name": "web", "properties": sent(cloud) | {"machineType": "e2-small"}}
    cloud.write("DELETE", web["id"])
    cloud.write("POST", web["id"].removesuffix("/web"), body)
    assert web.plan().replacing == [("machine_type",)]
    cloud.write("DELETE", web["id"])
    assert web.plan().action == "create"
