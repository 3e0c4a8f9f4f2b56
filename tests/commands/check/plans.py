"""Plans written by hand, in the shapes that test_real_plans.py sees, and a way to check them."""

import json

from click.testing import CliRunner

from gcefleet.cli.main import main

VM, TEMPLATE = "google_compute_instance", "google_compute_instance_template"
GROUP, AUTOSCALER = "google_compute_instance_group_manager", "google_compute_autoscaler"
PLACE = {"project": "p", "zone": "us-central1-a"}
RUNNING = PLACE | {"name": "db-1", "machine_type": "n2-standard-2", "current_status": "RUNNING"}
RESIZED = RUNNING | {"machine_type": "n2-standard-4", "allow_stopping_for_update": True}
UPSIDE_DOWN = PLACE | {"name": "a", "target": "g", "autoscaling_policy": [{"min_replicas": 5, "max_replicas": 2}]}


def change(kind, actions, before=None, after=None, name="x", index=None, deposed=None, **marks):
    address = f"{kind}.{name}" + ("" if index is None else f"[{json.dumps(index)}]")
    values = {"actions": actions.split(), "before": before, "after": after, **marks}
    return {"address": address, "type": kind, "name": name, "index": index, "deposed": deposed, "change": values}


def plan(*changes, **rest):
    return {"format_version": "1.2", "planned_values": {}, "resource_changes": list(changes), **rest}


def run(content, *options, env=None):
    content = json.dumps(content) if isinstance(content, dict) else content
    return CliRunner().invoke(main, ["check", *map(str, options)], input=content, env=env, catch_exceptions=False)


def report(content, *options, env=None):
    return json.loads(run(content, "--format", "json", *options, env=env).stdout)


def fired(content, rule, *options):
    return {each["address"] for each in report(content, *options)["findings"] if each["rule"] == rule}
