"""The rules of VMs, templates, policies and reservations, against the emulator's own checks."""

import re
from datetime import UTC, datetime

import pytest

from gcefleet.client import batching
from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.change import Change, Fleet
from gcefleet.compute.rules.check import findings, rule_sets
from gcefleet.emulator.background import BackgroundEmulator
from gcefleet.model import Defaults
from gcefleet.model.plan import plan_resource
from gcefleet.model.private import Private
from gcefleet.provider.review import change_of
from gcefleet.terraform.values import UNKNOWN
from tests.compute.rules import cases_vm_parts as p
from tests.compute.rules.cases_vm_parts import from_template, placed, scheduled, template, vm
from tests.compute.rules.cases_vms import CASES
from tests.support.driver import PREFIX, Driver
from tests.support.plugin_client import complete
from tests.support.terraform import PROJECT, REGION, ZONE

RULES = {
    rule.id: rule
    for rules in rule_sets()
    for rule in rules
    if not re.search("groups|official|pools|rollouts", rule.check.__module__)
}
ERRORS = [
    pytest.param(name, marks=[pytest.mark.long] * (len(case.fires) > 30))
    for name, case in CASES.items()
    if RULES[name].level != "warning"
]
NOW = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def shared():
    with BackgroundEmulator(strict=True) as emulator, pytest.MonkeyPatch.context() as patch:
        patch.setattr(batching, "QUIET_SECONDS", 0.005)
        driver = Driver(emulator.endpoint)
        yield driver
        driver.close()


@pytest.fixture
def site(shared):
    """The shared driver, emptied afterwards. `track` gives the resources of a world, new or as they were left."""
    tracked = {}
    shared.configure()
    shared.track = lambda world: [
        (tracked.setdefault((kind, config["name"]), shared.resource(kind)), config) for kind, config in world
    ]
    yield shared
    for resource in reversed(tracked.values()):
        resource.destroy()


def change(site, kind, config, state=None):
    declared = RESOURCES[PREFIX + kind]
    full, before = declared(complete(site.schema.resources[PREFIX + kind].body, config)), state and declared(state)
    planned = change_of(
        before, full, plan_resource(before, full, Defaults(PROJECT, REGION, ZONE), full.private_type()), Private()
    )
    planned.now = NOW
    return planned


def judge(changes):
    return [finding for each in Fleet(changes).changes for finding in findings(each)]


def found(site, world):
    tracked = zip(world, site.track(world), strict=True)
    return judge([change(site, kind, config, resource.state) for (kind, config), (resource, _) in tracked])


def said(site, world):
    return [(finding.rule.id, finding.severity) for finding in found(site, world)]


def apply(site, world):
    return [error for resource, config in site.track(world) for error in resource.apply(config, check=False).errors]


def test_every_rule_has_a_case():
    assert CASES.keys() == RULES.keys()


@pytest.mark.parametrize("name", CASES)
def test_a_rule_fires_alone_and_passes_a_near_miss(site, name):
    case = CASES[name]
    assert not apply(site, case.before)

    assert said(site, case.fires) == [(name, "warning" if RULES[name].level == "warning" else "error")]
    assert said(site, case.passes) == []
    if case.provider_sees:
        steps = [resource.plan(config, check=False) for resource, config in site.track(case.fires)]
        assert sum(f'"{name}"' in each.detail for step in steps for each in step.diagnostics) == 1


@pytest.mark.parametrize("name", ERRORS)
def test_the_emulator_refuses_what_an_error_finds(site, name, monkeypatch):
    site.configure(ignore_rules=[name])
    monkeypatch.setattr(site.provider, "validate_resource", lambda *_: [])
    assert not apply(site, CASES[name].before)

    [refusal] = apply(site, CASES[name].fires)

    assert "HTTP 400" in refusal.detail


@pytest.mark.parametrize("name", ERRORS)
def test_the_emulator_takes_an_error_s_near_miss(site, name):
    assert not apply(site, [*CASES[name].before, *CASES[name].passes])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((name, "n2-standard-2") for name in ("n2-standart-2", "N2-standard-2", "n2_standard_2", "n2-standard2")),
        ("n2-stadnard-2", "n2-standard-2"),
        ("c3-high-mem-4", "c3-highmem-4"),
        ("e2-meduim", "e2-medium"),
        ("a3-higgpu-8g", "a3-highgpu-8g"),
        *((name, None) for name in ("n2-standard-3", "n2-gigamem-2", "ct5p-hightpu-4t", "q7-standart-2", "")),
        *((name, None) for name in ("custom-4-8192", "n2-custom-4-8192-ext", "x4-480-6t-metal", "a4-ultratpu-8g")),
    ],
)
def test_a_machine_type_is_respelt_only_when_it_is_a_near_miss(site, written, meant):
    advice = [each.advice for each in found(site, vm(written)) if each.rule.id == "misspelt-machine-type"]
    assert advice == ([f'Did you mean "{meant}"?'] if meant else [])


def test_no_machine_type_that_the_emulator_offers_breaks_an_error_rule(site):
    from gcefleet.emulator.catalog.machines import predefined

    assert [name for name in predefined() if "error" in dict(said(site, vm(name))).values()] == []


@pytest.mark.parametrize(("written", "words"), [("spot", '"SPOT"'), ("flex-start", '"FLEX_START"'), ("LOW", "one of")])
def test_validation_suggests_the_spelling(site, written, words):
    [(resource, config)] = site.track(scheduled(provisioning_model=written))
    [error] = resource.plan(config, check=False).errors
    assert words in error.detail


@pytest.mark.parametrize(
    "world",
    [
        vm("q7-standard-2", p.MIGRATE, **p.confidential("TDX"), **p.ssds(3), **p.booting("pd-extreme")),
        vm("q7-standard-2", p.FLEX, guest_accelerator=p.T4),
        vm(reservation_affinity=[{"type": "SPECIFIC_THEN_ANY_RESERVATION"}]),
        vm(UNKNOWN, p.TERMINATE, **p.ssds(3)),
        vm("g2-standard-4", p.FLEX | {"max_run_duration": UNKNOWN}),
        vm("n2-standard-4", guest_accelerator=[p.T4[0] | {"count": 0}]),
        scheduled(provisioning_model=UNKNOWN, instance_termination_action="STOP"),
        from_template(scheduling=[{"provisioning_model": "FLEX_START"}]),
        from_template(scheduling=[p.STOP], guest_accelerator=p.T4),
        template(scheduling=p.SPOT) + from_template(scheduling=[p.STOP]),
    ],
)
def test_what_is_unknown_new_or_left_to_a_template_passes(site, world):
    assert said(site, world) == []


def test_a_family_s_rule_warns_of_a_template_and_stops_a_vm_made_from_it(site):
    e2 = template("e2-small", p.TERMINATE)

    assert said(site, e2 + from_template()) == [("e2-must-migrate", "warning"), ("e2-must-migrate", "error")]
    assert said(site, e2 + from_template(machine_type="n2-standard-2")) == [("e2-must-migrate", "warning")]


@pytest.mark.parametrize(
    ("machine", "rule"), [("g2-standard-4", "disk-type-not-offered"), ("n4-standard-2", "machine-needs-hyperdisk")]
)
def test_a_template_s_disk_with_no_type_counts_as_pd_standard(site, machine, rule):
    def having(**disk):
        return template(machine, p.TERMINATE, disk=[disk])

    world = having(source_image="debian-cloud/debian-12") + from_template()
    assert said(site, world) == [(rule, "warning"), (rule, "error")]
    assert "Left out, disk_type is pd-standard" in found(site, world)[0].advice
    assert said(site, having(source="made") + vm(machine, p.TERMINATE)) == said(site, having(source=UNKNOWN)) == []

    site.configure(ignore_rules=[rule])
    [refusal] = apply(site, world)
    assert f"[pd-standard, {machine}] features are not compatible" in refusal.detail


def test_a_pair_is_reported_once_whichever_side_changes(site):
    def world(domains, domain):
        pair = placed({"availability_domain_count": domains}, scheduling={"availability_domain": domain})
        return [change(site, *each).resource for each in pair]

    (policy, user), (narrow, _), (_, far) = world(3, 3), world(2, 3), world(3, 4)

    def paths(*sides):
        return [
            each.path for each in judge([Change("none" if old is new else "update", old, new) for old, new in sides])
        ]

    domain = ("scheduling", 0, "availability_domain")
    assert paths((policy, narrow), (user, user)) == [()]
    assert paths((policy, policy), (user, far)) == [domain]
    assert paths((policy, narrow), (user, far)) == [domain]
    assert paths((narrow, narrow), (user, user)) == []


def test_a_time_that_has_passed_blocks_only_a_start_or_a_new_time(site):
    def at(end, status):
        made = change(site, *vm(scheduling=p.STOP | {"termination_time": end}, desired_status=status)[0]).resource
        made.current_status = status
        return made

    stopped, then = at("2020-01-01T00:00:00Z", "TERMINATED"), "2020-01-01T00:00:00Z"
    edits = at(then, "TERMINATED"), at(then, "RUNNING"), at("2021-01-01T00:00:00Z", "TERMINATED")

    assert [len(judge([Change("update", stopped, new, now=NOW)])) for new in edits] == [0, 1, 1]
    assert judge([Change("create", None, stopped)]) == []
