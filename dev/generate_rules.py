"""Write docs/rules.md from the rules. Run it after adding or changing one."""

from pathlib import Path

from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.rule import Rule
from gcefleet.compute.rules.check import rule_sets

DESTINATION = Path(__file__).resolve().parent.parent / "docs" / "rules.md"

_LEVELS = {"error": "error", "warning": "warning", "vm-error": "error; warning on a template"}
_HEAD = """\
# Rules

<!-- Written by dev/generate_rules.py. Do not edit. -->

The provider and [`gcefleet check`](check.md) hold a plan against these **{count} rules**, so that it fails before an
apply has destroyed anything. They come from Google's documentation and from errors that others have quoted. None has
been tried on Google Cloud. Google checks a template far less than a VM, so some rules only warn there.

- A rule waits while a value that it needs is unknown. Terraform plans again during the apply, where it can still fire.
- A machine family that no rule names passes.
- What a new VM leaves to its template is judged only when that template is in the plan.
- With a custom endpoint, which may have a virtual clock, the provider compares no time with the present.
- A destroy and an unchanged resource are never blocked. An update is blocked only for what it newly breaks.
- A rule marked † looks at other resources. The provider sees those that a resource refers to by a known name or link.
  `check` sees the whole plan, and follows references whose values are unknown.

To turn rules off, list their ids in the provider block, or with commas between in `GCEFLEET_IGNORE_RULES`:

```hcl
provider "google" {{
  ignore_rules = ["{example}"]
}}
```
"""


def page() -> str:
    sets = rule_sets()
    text = _HEAD.format(count=sum(map(len, sets)), example=sets[0][0].id)
    for rules in sets:
        text += f"\n## {rules.heading}\n\n| Id | Requirement | Level | On |\n|---|---|---|---|\n"
        text += "".join(map(_row, rules))
    return text


def _row(rule: Rule) -> str:
    covered = (name for name, resource in RESOURCES.items() if issubclass(resource, rule.types))
    types = dict.fromkeys(name.removeprefix("google_compute_").removeprefix("region_") for name in covered)
    return f"| `{rule.id}`{' †' * rule.spans} | {rule.title} | {_LEVELS[rule.level]} | {', '.join(types)} |\n"


if __name__ == "__main__":
    DESTINATION.write_text(page())
