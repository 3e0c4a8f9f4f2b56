"""What every resource must do, whatever its type."""

from tests.e2e.official.samples import SAMPLES


def create_sample(driver, name, **changes):
    sample = SAMPLES[name]
    for needed in sample.needs:
        driver.create(SAMPLES[needed].kind, **SAMPLES[needed].config)
    return driver.create(sample.kind, **sample.config | changes)


def change_in_place(resource, **changes):
    assert resource.edit(**changes).action == "update"
    assert resource.plan().action == "no-op"


def imported(driver, resource, import_id="", identity=None):
    """Another resource with the same configuration, whose state comes from an import."""
    other = driver.resource(resource.type_name.removeprefix("google_compute_"))
    other.import_(import_id, identity)
    other.config = resource.config
    return other
