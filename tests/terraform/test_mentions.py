import json
from pathlib import Path

import pytest

from gcefleet.terraform.mentions import Mentions

VM = "google_compute_instance"
DECLARED = f'resource "{VM}" "a" {{}}\nresource "google_other" "b" {{}}\n'
WHOLE = f"locals {{ all = {VM}.a }}\n"


def mentions(text, name="main.tf", **options):
    return Mentions({Path("declared.tf"): DECLARED, Path(name): text}, **options)


def output(expression):
    return f'output "o" {{\n value = {expression}\n}}\n'


@pytest.mark.parametrize(
    "text",
    [
        output(f"{VM}.a.status"),
        output(f"{VM}.a[local.keys[0]].status"),
        output(f'{VM}.a["key"]["status"]'),
        output(f"{VM}.a.*.status"),
        output(f"({VM}.a[*]\n  .status)"),
        output(f'"is ${{{VM}.a.status}}"'),
        output(f"<<EOT\n# ${{{VM}.a.status}}\nEOT"),
        output(f"one({VM}.a).status"),
        output(f'lookup({VM}.a, "status", "")'),
        output(f"[for each in values({VM}.a) : each.status]"),
        WHOLE + output("module.m.vms[0].status"),
        WHOLE + output("each.value.status"),
        f"locals {{ to = {VM}.a.status }}",
        WHOLE + 'variable "v" { type = object({ status = string }) }',
        f'resource "{VM}" "c" {{\n provisioner "local-exec" {{ command = self.status }}\n}}',
        f"this is not HCL {{ {VM} status",
    ],
)
def test_an_attribute_is_named(text):
    assert mentions(text).names(VM, ("status",))


@pytest.mark.parametrize(
    "text",
    [
        WHOLE + output(f"{VM}.a[*]") + f"# {VM}.a.status",
        WHOLE + output(f'[\n  # {VM}.a.status\n  "{VM}.a.status",\n]'),
        WHOLE + output("<<EOT\njq .status\nEOT"),
        WHOLE + output("[google_other.b.status, var.status, local.status, module.m.status, data.google_x.y.status]"),
        output(f"[{VM}.a.name, each.value.status]"),
        output(f'{VM}.a.labels["status"]'),
        output(f"data.{VM}.a.status"),
        f'resource "google_other" "c" {{\n depends_on = [{VM}.a]\n x = each.value.status\n}}',
        f"moved {{\n from = {VM}.b\n to = {VM}.a\n}}\n" + output("each.value.status"),
    ],
)
def test_an_attribute_is_not_named(text):
    assert not mentions(text).names(VM, ("status",))


def test_a_nested_attribute_is_told_from_its_namesake():
    found = mentions(output(f"[{VM}.a.boot_disk[0].interface, [for nic in {VM}.a.network_interface : nic.mac]]"))
    assert found.names(VM, ("boot_disk", "interface"))
    assert found.names(VM, ("network_interface", "mac"))
    assert not found.names(VM, ("scratch_disk", "interface"))


def test_arguments_are_found_in_dynamic_blocks_json_and_ignore_changes():
    dynamic = 'dynamic "scheduling" {\n for_each = []\n content { mood = 1 }\n}'
    found = mentions(f'resource "{VM}" "c" {{\n{dynamic}\nlifecycle {{ ignore_changes = [nic[0].mac] }}\n}}')
    assert found.sets(VM, ("scheduling", "mood"))
    assert not found.sets(VM, ("mood",))
    assert (found.ignored(VM), found.sets(VM, ("nic", "mac"))) == ({("nic", "mac")}, False)

    body = {"dynamic": {"scheduling": {"for_each": [], "content": {"mood": 1}}}, "tags": [f'${{{VM}.a["status"]}}']}
    found = mentions(json.dumps({"resource": {VM: {"c": body}}}), "main.tf.json")
    assert found.sets(VM, ("scheduling", "mood"))
    assert found.names(VM, ("status",))


def test_the_blocks_of_another_provider_do_not_count():
    text = f'resource "{VM}" "beta" {{\n provider = google-beta.east\n mood = 1\n}}\n' + output(f"{VM}.beta.mac")
    for other, counts in (("google-beta", False), ("", True)):
        found = mentions(text, other_provider=other)
        assert (found.sets(VM, ("mood",)), found.names(VM, ("mac",))) == (counts, counts)
