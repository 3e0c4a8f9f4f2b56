"""An asset's data against the insert that the provider sends for the same plan."""

import pytest

from gcefleet.commands.assets import BOTH
from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.images import candidates
from gcefleet.terraform.values import UNKNOWN, without_unknowns
from tests.commands.assets.running import assets, differences, leaves
from tests.commands.check.plans import change, plan
from tests.compute.capacity.test_future_reservations import DRAFT
from tests.e2e.official.samples import ALL_SAMPLES, Sample
from tests.support.terraform import PROJECT, REGION

SAMPLES = {name: each for name, each in ALL_SAMPLES.items() if RESOURCES[f"google_compute_{each.kind}"].asset_type}
SAMPLES["future reservation"] = Sample("future_reservation", DRAFT)


def marks(value):
    if isinstance(value, dict):
        return {key: marks(item) for key, item in value.items()}
    return list(map(marks, value)) if isinstance(value, list) else value is UNKNOWN


def expressions(config):
    def is_blocks(value):
        return isinstance(value, list) and value and isinstance(value[0], dict)

    return {key: list(map(expressions, it)) if is_blocks(it) else {"constant_value": it} for key, it in config.items()}


def saved(kind, planned, config, needed):
    block = {"type": kind, "name": "x", "provider_config_key": "google", "expressions": expressions(config)}
    providers = {"google": {"expressions": expressions({"project": PROJECT, "region": REGION})}}
    unchanged = [change(each.type_name, "no-op", each.state, each.state, index=at) for at, each in enumerate(needed)]
    created = change(kind, "create", None, without_unknowns(planned), after_unknown=marks(planned))
    return plan(
        created, *unchanged, configuration={"provider_config": providers, "root_module": {"resources": [block]}}
    )


def is_explained(path, ours, sent):
    if path in (".zone", ".region"):  # Sent in the URL.
        return sent is None
    if path == ".serviceAccounts.0.email":  # From a template. Google turns the alias into an address.
        return (ours, sent) == ("default", None)
    if path.endswith(".sourceImage"):  # A short spelling takes a look-up.
        return sent in candidates(ours, PROJECT)
    return path.endswith((".rawKey", ".rsaEncryptedKey")) and ours is None


@pytest.mark.parametrize("name", SAMPLES)
def test_data_is_what_the_provider_sends(name, driver, cloud):
    sample = SAMPLES[name]
    needed = [driver.create(ALL_SAMPLES[each].kind, **ALL_SAMPLES[each].config) for each in sample.needs]
    resource = driver.resource(sample.kind)
    [asset] = assets(saved(resource.type_name, resource.plan(sample.config).state, sample.config, needed))
    resource.apply(sample.config)
    call = cloud.calls(".insert")[-1]
    assert asset["name"] == f"//compute.googleapis.com/projects/{call.path.split('projects/')[1]}/{call.body['name']}"
    assert asset["resource"]["version"] == call.version
    found = differences(asset["resource"]["data"], call.body)
    if sample.kind == "instance_from_template":
        # What is not sent comes from the template, so the VM must have it. Disks are sent as Google spelt them.
        vm = leaves(cloud.get(resource["id"]))
        found = {
            path: (ours, sent)
            for path, (ours, sent) in found.items()
            if not (path.startswith(".disks") and (ours is None or sent is None or str(ours) == sent))
            and not (sent is None and str(vm.get(path, False)).endswith(str(ours)))
        }
    assert {path: pair for path, pair in found.items() if not is_explained(path, *pair)} == {}


def test_every_type_that_is_an_asset_has_a_sample():
    sampled = {f"google_compute_{each.kind}" for each in SAMPLES.values()}
    assert sampled == {name for name, kind in RESOURCES.items() if kind.asset_type}


@pytest.mark.parametrize("kind", [name for name, kind in RESOURCES.items() if kind.asset_type])
def test_nothing_is_made_up_for_a_resource_that_is_all_unknown(kind):
    unknown = {field.name: True for field in RESOURCES[kind].fields}
    [asset] = assets(plan(change(kind, "update", {}, {}, after_unknown=unknown)))
    assert asset["resource"]["data"] == {}
    assert not any(each.text in str(asset) for each in BOTH)
