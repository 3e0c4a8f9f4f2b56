"""The files that Terraform reads and writes, which the provider and `gcefleet check` read too."""

import base64
import uuid

from dev.histories.blocks import LATE, Late, Ref, expressions_in, rewritten, type_of
from gcefleet.terraform.values import UNKNOWN
from tests.support.terraform import PROJECT, REGION, ZONE

PROVIDER = "registry.terraform.io/hashicorp/google"
VERSION = "1.11.0"


def source(blocks):
    """main.tf.json, less the provider block."""
    resources = {}
    for block in blocks:
        lifecycle = {"create_before_destroy": block.creates_first, "ignore_changes": list(block.ignored)}
        arguments = rewritten(block.arguments, lambda expression: f"${{{expression}}}")
        arguments["lifecycle"] = {key: value for key, value in lifecycle.items() if value}
        resources.setdefault(type_of(block.address), {})[block.name] = arguments
    found = (each for block in blocks for each in expressions_in(block.arguments) if isinstance(each, Late))
    if late := dict(found):
        resources["terraform_data"] = {"late": {"input": late, "triggers_replace": uuid.uuid4().hex}}
    return {"resource": resources} if resources else {}


def state(objects, schemas, lineage, serial):
    """terraform.tfstate"""
    resources = {}
    for (address, deposed), each in objects.items():
        instance = {
            "schema_version": schemas[type_of(address)].version,
            "attributes": each.stored.state,
            "sensitive_attributes": [],
        }
        optional = {
            "status": each.tainted and "tainted",
            "deposed": deposed,
            "private": base64.b64encode(each.stored.private).decode(),
            "dependencies": sorted(each.needs),
            "create_before_destroy": each.creates_first,
        }
        head = _naming(address) | {"provider": f'provider["{PROVIDER}"]', "instances": []}
        resources.setdefault(address, head)["instances"].append(instance | {k: v for k, v in optional.items() if v})
    head = {"version": 4, "terraform_version": VERSION, "serial": serial, "lineage": lineage, "outputs": {}}
    return head | {"resources": list(resources.values())}


def shown(plan, schemas):
    """What `terraform show -json` prints."""
    place = {"project": PROJECT, "region": REGION, "zone": ZONE}
    provider = {"name": "google", "expressions": {key: {"constant_value": value} for key, value in place.items()}}
    blocks = [
        _instance(address)
        | {
            "provider_config_key": "google",
            "expressions": _expressions(schemas[type_of(address)].body, block.arguments),
        }
        for address, block in plan.blocks.items()
    ]
    prior = [
        _instance(address) | {"values": each.stored.state} | ({"deposed_key": deposed} if deposed else {})
        for (address, deposed), each in plan.prior.items()
    ]
    relevant = [
        {"resource": each.address, "attribute": list(each.path)}
        for change in plan.changes.values()
        if change.after and change.action != "no-op"
        for each in expressions_in(plan.blocks[change.address].arguments)
        if isinstance(each, Ref)
    ]
    return {
        "format_version": "1.2",
        "terraform_version": VERSION,
        "resource_changes": [_change(each) for each in plan.changes.values()],
        "prior_state": {"values": {"root_module": {"resources": prior}}},
        "configuration": {"provider_config": {"google": provider}, "root_module": {"resources": blocks}},
        "relevant_attributes": relevant,
        "complete": True,
        "errored": False,
    }


def _naming(address):
    type_name, name = address.split(".")
    return {"mode": "managed", "type": type_name, "name": name}


def _instance(address):
    return _naming(address) | {"address": address, "provider_name": PROVIDER}


def _change(change):
    replace = ["create", "delete"] if change.creates_first else ["delete", "create"]
    values = {
        "actions": replace if change.action == "replace" else [change.action],
        "before": change.before,
        "after": _known(change.after),
        "after_unknown": _unknown(change.after) or {},
    }
    return _instance(change.address) | {"change": values} | ({"deposed": change.deposed} if change.deposed else {})


def _known(value):
    if isinstance(value, dict):
        return {key: _known(item) for key, item in value.items() if item is not UNKNOWN}
    if isinstance(value, list):
        return [_known(item) for item in value]
    return None if value is UNKNOWN else value


def _unknown(value):
    if isinstance(value, dict):
        return {key: mark for key, item in value.items() if (mark := _unknown(item)) is not False}
    return [_unknown(item) for item in value] if isinstance(value, list) else value is UNKNOWN


def _expressions(body, arguments):
    bodies = {block.name: block.body for block in body.blocks}
    return {
        name: [_expressions(bodies[name], item) for item in value] if name in bodies else _expression(value)
        for name, value in arguments.items()
    }


def _expression(value):
    """Terraform lists each reference, and then each shorter form of it."""
    references = []
    for each in expressions_in(value):
        address, path = each if isinstance(each, Ref) else (LATE, ("output", each.key))
        references += [str(Ref(address, path[:length])) for length in range(len(path), -1, -1)]
    return {"references": references} if references else {"constant_value": value}
