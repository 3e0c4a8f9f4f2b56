"""Write docs/reference/rules.md from the rules. Run it after adding or changing one."""

from pathlib import Path

from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.rule import Rule
from gcefleet.compute.rules.check import rule_sets

DESTINATION = Path(__file__).resolve().parent.parent / "docs/reference/rules.md"

_LEVELS = {"error": "error", "warning": "warning", "vm-error": "error; warning on a template"}
_HEAD = """\
# Rules

<!-- Written by dev/generate_rules.py. Do not edit. -->

The provider and [`gcefleet check`](commands/check.md) test a plan against these **{count} rules**, so that a
request that Google would refuse fails the plan, before an apply has destroyed anything. The rules come from Google's
documentation and from errors that others have quoted. None has been tried on Google Cloud. Google checks a template
far less than it checks a VM, so some rules only warn on a template.

- A rule is skipped while a value that it needs is unknown. Terraform plans again during the apply, and the rule can
  still fail there.
- A machine family that no rule names passes.
- Settings that a new VM takes from its template are checked only when that template is in the plan.
- With a custom endpoint, the provider does not compare times with the present, since the clock may be virtual.
- Rules never block a destroy or an unchanged resource. They block an update only for what it newly breaks.
- A rule marked † looks at other resources. The provider sees those that a resource refers to by a known name or link.
  `gcefleet check` sees the whole plan, and also follows references whose values are unknown.

To turn rules off, list their ids in the provider block, or separate them with commas in `GCEFLEET_IGNORE_RULES`:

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
