"""What the provider block and the environment lend to resources."""

import pytest

from gcefleet.provider.config import ProviderConfig, client_settings, with_environment
from gcefleet.terraform.values import UNKNOWN, DiagnosticError
from tests.support.template_configs import GLOBAL, REGIONAL, template

ATTRIBUTION = {"goog-terraform-provisioned": "true"}
EXTERNAL = {"audience": "pool", "service_account_email": "robot@p.invalid", "identity_token": "a.b.c"}
UNSET = {"project": None, "region": None, "zone": None}


def settings(**arguments):
    return client_settings(with_environment(ProviderConfig(ProviderConfig().raw | arguments)), "1.11.0")


@pytest.mark.parametrize(
    ("variables", "arguments", "place"),
    [
        ({"GOOGLE_PROJECT": "one", "GCLOUD_PROJECT": "two", "GOOGLE_REGION": "us-east1"}, {}, ("one", "us-east1")),
        ({"CLOUDSDK_CORE_PROJECT": "two", "GOOGLE_ZONE": "us-west1-b"}, {}, ("two", "us-west1")),
        ({"GOOGLE_PROJECT": "one"}, {"project": "own", "zone": "us-east1-b"}, ("own", "us-east1")),
        ({}, {"project": UNKNOWN, "zone": UNKNOWN}, (UNKNOWN, UNKNOWN)),
    ],
)
def test_default_location(driver, monkeypatch, variables, arguments, place):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    driver.configure(**UNSET | arguments)
    planned = driver.resource(REGIONAL).plan(template()).state
    assert (planned["project"], planned["region"]) == place


@pytest.mark.parametrize("missing", ["project", "region"])
def test_a_location_that_nothing_gives_is_an_error(driver, missing):
    driver.configure(**{missing: None, "zone": None})
    with pytest.raises(DiagnosticError) as failure:
        driver.resource(REGIONAL).plan(template())
    assert failure.value.diagnostic.path == (missing,)
    assert f"GOOGLE_{missing.upper()}" in failure.value.diagnostic.detail


def test_new_defaults_do_not_move_what_exists(driver):
    web = driver.create(REGIONAL, **template())
    driver.configure(project="other", region="us-east1")
    assert web.plan().action == "no-op"


def test_a_resource_overrides_default_labels(driver):
    driver.configure(default_labels={"team": "all", "env": "test", "unset": None})
    web = driver.create(GLOBAL, **template(labels={"team": "web"}))
    assert web["labels"] == {"team": "web"}
    assert web["terraform_labels"] == web["effective_labels"] == {"team": "web", "env": "test"} | ATTRIBUTION


def test_only_the_proactive_strategy_adds_attribution_later(driver):
    driver.configure(add_terraform_attribution_label=False)
    web = driver.create(GLOBAL, **template())
    assert web["effective_labels"] == {}
    driver.configure()
    assert web.plan().action == "no-op"
    driver.configure(terraform_attribution_label_addition_strategy="PROACTIVE")
    assert web.plan().replacing == [("effective_labels",)]


@pytest.mark.parametrize(
    "arguments",
    [
        {"default_labels": UNKNOWN},
        {"default_labels": {"team": UNKNOWN}},
        {"add_terraform_attribution_label": UNKNOWN},
    ],
)
def test_labels_are_not_promised_while_the_provider_is_unsure(driver, arguments):
    driver.configure(**arguments)
    assert driver.resource(GLOBAL).plan(template()).state["effective_labels"] is UNKNOWN


def test_default_deletion_policy(driver):
    driver.configure(deletion_policy="PREVENT")
    assert driver.create(REGIONAL, **template()).destroy(check=False).errors[0].path == ("deletion_policy",)


@pytest.mark.parametrize(
    "arguments",
    [
        {"compute_custom_endpoint": "localhost"},
        {"request_timeout": "soon"},
        {"deletion_policy": "KEEP"},
        {"credentials": "{}", "access_token": "token"},
        {"access_token": "token", "external_credentials": [EXTERNAL]},
        {"universe_domain": "cloud.invalid/#"},
    ],
)
def test_bad_arguments(driver, arguments):
    assert [error.path for error in driver.configure(**arguments)] == [(list(arguments)[-1],)]


@pytest.mark.parametrize("left_off", ["compute/v1/", "v1/"])
def test_half_of_the_emulators_endpoint_drops_nothing_from_the_state(driver, emulator, left_off):
    web = driver.create(GLOBAL, **template())
    driver.configure(compute_custom_endpoint=emulator.endpoint.removesuffix(left_off))
    assert "End the client's endpoint in /compute/v1/" in web.refresh(check=False).errors[0].detail
    assert web.state is not None


def test_arguments_for_other_services_are_accepted(driver):
    assert driver.configure(storage_custom_endpoint="http://127.0.0.1/", batching=[{"send_after": "1s"}]) == []


def test_configured_credentials_shut_out_those_of_the_environment(monkeypatch):
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "ambient")
    assert settings().access_token == "ambient"
    assert settings(credentials="key.json").access_token is None


def test_connection_settings(monkeypatch):
    monkeypatch.setenv("USER_PROJECT_OVERRIDE", "true")
    monkeypatch.setenv("GOOGLE_BILLING_PROJECT", "payer")
    found = settings(request_timeout="1m30s")
    assert (found.user_project_override, found.billing_project, found.request_timeout) == (True, "payer", 90)
    assert settings(user_project_override=False).user_project_override is False


@pytest.mark.parametrize("argument", ["compute_custom_endpoint", "access_token", "impersonate_service_account"])
def test_an_unknown_connection_does_not_fall_back_to_the_default(argument):
    with pytest.raises(DiagnosticError, match=f"{argument} is not known"):
        settings(**{argument: UNKNOWN})


def test_an_identity_token_that_is_not_known_yet():
    with pytest.raises(DiagnosticError, match="external_credentials is not known"):
        settings(external_credentials=[EXTERNAL | {"identity_token": UNKNOWN}])
