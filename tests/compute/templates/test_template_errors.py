"""Bad input and failing calls."""

import pytest

from gcefleet.provider import create
from tests.support.template_configs import BOOT, DEBIAN, GLOBAL, KINDS, REGIONAL, template

SCRATCH = {"type": "SCRATCH", "disk_type": "local-ssd"}


@pytest.mark.parametrize(
    ("changes", "path"),
    [
        ({"name": "Web"}, ("name",)),
        ({"name_prefix": "web-"}, ("name_prefix",)),
        ({"name": None, "name_prefix": "w" * 55}, ("name_prefix",)),
        ({"disk": [BOOT, {"boot": True}]}, ("disk", 1, "boot")),
        ({"disk": [BOOT, {"type": "SCRATCH"}]}, ("disk", 1, "disk_type")),
        ({"disk": [BOOT, {"disk_type": "local-ssd"}]}, ("disk", 1, "type")),
        ({"disk": [BOOT, SCRATCH | {"disk_size_gb": 100}]}, ("disk", 1, "disk_size_gb")),
        ({"disk": [BOOT, SCRATCH | {"disk_size_gb": 3000}]}, ("disk", 1, "interface")),
        ({"disk": [BOOT | {"source": "data"}]}, ("disk", 0, "source_image")),
        ({"disk": [BOOT | {"disk_size_gb": 10.5}]}, ("disk", 0, "disk_size_gb")),
        ({"tags": [None]}, ("tags",)),
        ({"network_interface": [{}]}, ("network_interface", 0)),
        ({"scheduling": [{"provisioning_model": "CHEAP"}]}, ("scheduling", 0, "provisioning_model")),
        ({"reservation_affinity": [{"type": "SPECIFIC_RESERVATION"}]}, ("reservation_affinity", 0, "type")),
        ({"metadata": {"startup-script": "a"}, "metadata_startup_script": "b"}, ("metadata_startup_script",)),
        ({"timeouts": {"create": "soon"}}, ("timeouts", "create")),
    ],
)
def test_bad_input_is_refused_before_any_call(driver, emulator, changes, path):
    assert [error.path for error in driver.resource(GLOBAL).apply(template(**changes), check=False).errors] == [path]
    assert emulator.calls == []


@pytest.mark.parametrize(
    ("changes", "path", "words"),
    [
        ({"disk": [{"source_image": "nothing"}]}, ("disk", 0, "source_image"), "No image or family"),
        ({"disk": [{"source_image": "a/b/c/d"}]}, ("disk", 0, "source_image"), "Write it as"),
        ({"disk": [BOOT | {"mode": "SOMETIMES"}]}, ("disk", 0, "mode"), "SOMETIMES"),
        ({"disk": [BOOT | {"disk_size_gb": 70000}]}, ("disk", 0, "disk_size_gb"), "70000"),
        ({"network_interface": []}, ("network_interface",), "At least one network interface"),
        ({"metadata": {"a b": "c"}}, ("metadata",), "Must be a match"),
        ({"disk": [{"source_image": f"{DEBIAN}x"}]}, ("disk", 0, "source_image"), "was not found"),
        ({"network_interface": [{"network": "x"}]}, ("network_interface", 0, "network"), "was not found"),
        ({"network_interface": [{"subnetwork": "x"}]}, ("network_interface", 0, "subnetwork"), "was not found"),
        ({"resource_policies": ["x"]}, ("resource_policies",), "was not found"),
        ({"labels": {"Team": "web"}}, ("labels",), "Team"),
        ({"tags": ["Web"]}, ("tags",), "Web"),
        ({"scheduling": [{"preemptible": True}]}, ("scheduling", 0, "automatic_restart"), "automatic_restart = false"),
    ],
)
def test_what_google_refuses_points_at_the_attribute(driver, changes, path, words):
    step = driver.resource(REGIONAL).apply(template(**changes), check=False)
    [error] = step.errors
    assert (error.path, step.state) == (path, None)
    assert words in error.detail


def test_a_forbidden_image_points_at_its_disk(driver, emulator):
    emulator.fail("images.get", 403, "forbidden", "No access.")
    [error] = driver.resource(GLOBAL).apply(template(disk=[{"source_image": "other/app"}]), check=False).errors
    assert error.path == ("disk", 0, "source_image")
    assert "No access." in error.detail


def test_a_name_that_is_taken_is_not_adopted(driver):
    driver.create(GLOBAL, **template())
    step = driver.resource(GLOBAL).apply(template(), check=False)
    assert ([error.path for error in step.errors], step.state) == ([("name",)], None)


@pytest.mark.parametrize("kind", KINDS)
def test_each_call_failed_in_turn_is_reported_and_loses_nothing(driver, emulator, cloud, kind):
    config = template(disk=[{"source_image": "debian-cloud/debian-12"}])
    web = driver.create(kind, **config)
    path = web["id"]
    web.destroy()
    # The listing of groups feeds only a warning, so its failure is not reported.
    for skip in [at for at, call in enumerate(emulator.calls) if not call.method_id.endswith("aggregatedList")]:
        web = driver.resource(kind)
        emulator.fail(None, 403, "forbidden", "Not today.", skip=skip)
        errors = web.apply(config, check=False).errors or web.destroy(check=False).errors
        assert ["Not today." in error.detail for error in errors] == [True], skip
        made = cloud.get(path)
        web.apply(config)
        assert made is None or cloud.get(path)["id"] == made["id"], skip
        web.destroy()
        assert cloud.get(path) is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_create_that_times_out_is_taken_up_by_the_next(driver, emulator, cloud, kind):
    waits = "globalOperations.wait" if kind == GLOBAL else "regionOperations.wait"
    emulator.fail(waits, 503, "backendError", times=1000)
    web = driver.resource(kind)
    [error] = web.apply(template(timeouts={"create": "1s"}), check=False).errors
    assert "Timed out" in error.detail
    emulator.settle()
    assert [each.summary for each in web.apply(template()).warnings] == ["A tainted resource is kept"]
    assert (len(cloud.calls(".insert")), cloud.calls(".delete")) == (1, [])


def test_a_refused_create_does_not_wait_for_operations_that_cannot_be_listed(driver, emulator, monkeypatch):
    monkeypatch.setattr(create, "LOOK_SECONDS", 0.2)
    driver.create(GLOBAL, **template())
    emulator.fail("globalOperations.list", 503, "backendError", times=1000)
    step = driver.resource(GLOBAL).apply(template(), check=False)
    assert [each.summary for each in step.warnings] == ["Could not tell whether an earlier apply made it"]


def test_a_key_that_google_quotes_is_hidden(driver, emulator):
    emulator.fail("instanceTemplates.insert", message="Invalid value for field 'resource.x': 'c2VjcmV0'.")
    disk = BOOT | {"source_image_encryption_key": [{"raw_key": "c2VjcmV0"}]}

    [problem] = driver.resource("instance_template").apply(template(disk=[disk]), check=False).errors

    assert "'resource.x': '(sensitive value)'" in problem.detail
