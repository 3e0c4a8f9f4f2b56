"""What a run of Terraform or OpenTofu said."""

import json
import re
from typing import NamedTuple

CHANGES = ("create", "update", "replace", "delete")
OVERRIDE_NOTICE = "Provider development overrides are in effect"  # Caused by the workspace, not by a provider.
TEXT_DIAGNOSTIC = re.compile(r"^(Error|Warning): (.*?)$(.*?)(?=^(?:Error|Warning): |\Z)", re.MULTILINE | re.DOTALL)


class Diagnostic(NamedTuple):
    severity: str
    summary: str
    detail: str
    code: str  # The line of configuration that it points at.

    def __str__(self):
        return f"{self.severity}: {self.summary}\n{self.code}\n{self.detail}"


class Result:
    def __init__(self, process):
        self.returncode, self.stdout, self.stderr = process.returncode, process.stdout, process.stderr
        self.ok = process.returncode == 0
        self.events = _events(process.stdout) if "-json" in process.args else []
        found = _json_diagnostics(self.events) if self.events else _text_diagnostics(self.stdout + self.stderr)
        self.errors = [each for each in found if each.severity == "error"]
        self.warnings = [each for each in found if each.severity == "warning" and each.summary != OVERRIDE_NOTICE]

    @property
    def actions(self):
        changes = [event["change"] for event in self.events if event.get("type") == "planned_change"]
        return {change["resource"]["addr"]: change["action"] for change in changes if change["action"] in CHANGES}

    def __repr__(self):
        if not self.events:
            return self.stdout + self.stderr
        progress = [event["@message"] for event in self.events if "@message" in event and "diagnostic" not in event]
        return "\n".join([*progress, *map(str, self.warnings + self.errors), self.stderr])


def _events(output):
    try:
        return [json.loads(output)]  # validate prints one document.
    except ValueError:
        return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def _json_diagnostics(events):
    found = [event["diagnostic"] for event in events if event.get("type") == "diagnostic"]
    found += [each for event in events for each in event.get("diagnostics") or ()]
    return [
        Diagnostic(each["severity"], each["summary"], each["detail"], (each.get("snippet") or {}).get("code", ""))
        for each in found
    ]


def _text_diagnostics(output):
    """For commands that have no -json, such as import. The CLI wraps their text, so it is joined up again."""
    return [
        Diagnostic(severity.lower(), summary, " ".join(detail.split()), "")
        for severity, summary, detail in TEXT_DIAGNOSTIC.findall(output)
    ]
