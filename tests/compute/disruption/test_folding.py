"""Terraform shows one warning for each summary. What it shows never understates the whole."""

import re

import pytest

from gcefleet.compute.disruption import Disruption
from gcefleet.provider.review import DISRUPTIVE, Announcer

CONFIGS = """
resource "google_compute_instance_template" "node" {
  name         = "node"
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
}
resource "google_compute_instance_group_manager" "db" {
  name               = "db"
  base_instance_name = "db"
  version { instance_template = google_compute_instance_template.node.id }
}
"""
MEMBERS = """
resource "google_compute_per_instance_config" "member" {
  count                      = %d
  instance_group_manager     = google_compute_instance_group_manager.db.name
  name                       = "db-${count.index}"
  minimal_action             = "REPLACE"
  remove_instance_on_destroy = true
  preserved_state { metadata = { release = "%s" } }
}
"""


def recreate(name, count=1, scope="p/z/db"):
    return Disruption("REPLACE", "recreate", count, (name,), "it is edited", scope=scope)


def warnings(disruptions, *, is_destroy=False):
    announcer = Announcer()
    return [one for each in disruptions for one in announcer.warning(DISRUPTIVE, [each], is_destroy=is_destroy)]


def most_told(text):
    """What a reader takes for the number of VMs: the highest bound, or else the sum of those that are named."""
    bounds = [int(each.replace(",", "")) for each in re.findall(r"recreate or delete up to ([\d,]+) VMs", text)]
    return max(bounds, default=len(set(re.findall(r"affected: will \w+ 1 VM \(([\w-]+)\)", text))))


@pytest.mark.parametrize("is_destroy", [False, True])
@pytest.mark.parametrize(("size", "told"), [(3, 3), (10, 10), (11, 20), (500, 500), (501, 1000)])
def test_the_summaries_cover_all(size, told, is_destroy):
    found = warnings((recreate(f"db-{index}") for index in range(size)), is_destroy=is_destroy)
    summaries = {each.summary for each in found}
    assert most_told("\n".join(summaries)) == told
    assert len(summaries) < 20
    assert len(found) < 30 if is_destroy else len(found) == size


def test_a_large_or_worse_one_is_not_folded_into_a_mild_one():
    restarts = [recreate(f"db-{index}")._replace(action="RESTART", verb="restart") for index in range(15)]
    last = [each.summary for each in warnings([*restarts, recreate("web", 400), recreate("other", None)])[-3:]]
    assert [each.rpartition(" may ")[2] for each in last] == [
        "restart or stop up to 20 VMs",
        "recreate or delete up to 500 VMs",
        "recreate or delete any number of VMs",
    ]


def five(*names):
    return Disruption("REPLACE", "delete", 5, ("a", "b", "c", *names), "it is destroyed", scope="p/z/db")


@pytest.mark.parametrize("order", [1, -1])
def test_the_same_vms_under_two_resources_count_once(order):
    group = five()._replace(whole=True)  # A group remembers only its first few names.
    first, second = warnings([group, five("d", "e")][::order], is_destroy=True)
    assert first.summary == second.summary == f"{DISRUPTIVE}: will delete 5 VMs (a, b, c and 2 more) in p/z/db"


@pytest.mark.parametrize("pair", [(five("d", "e"), five("f", "g")), (five(), five())])
def test_vms_that_may_differ_behind_one_summary_are_added_up(pair):
    assert warnings(pair)[1].summary.endswith("up to 10 VMs")


def test_providers_for_two_places_share_no_summary():
    assert warnings([recreate("db-0", scope="p/one/db")]) != warnings([recreate("db-0", scope="p/other/db")])


@pytest.mark.long
@pytest.mark.parametrize(("size", "told"), [(3, 3), (45, 50)])
def test_what_the_commands_show(workspace, size, told):
    workspace.write(CONFIGS + MEMBERS % (size, "1"))
    workspace.apply()
    for edited in (MEMBERS % (size, "2"), ""):
        workspace.write(CONFIGS + edited)
        for style in ((), ("-compact-warnings",)):
            text = workspace.run("plan", "-no-color", *style).stdout
            assert most_told(text) == told, text
            assert text.count(DISRUPTIVE) < 25
