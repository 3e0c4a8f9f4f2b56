"""Whether unknown values flow through a part of the configuration that the plan leaves out."""

from collections.abc import Iterator
from typing import Any

from gcefleet.terraform.plans.addresses import Steps, call_names
from gcefleet.terraform.plans.expressions import expression_of, inside, mentions
from gcefleet.terraform.plans.plan import SavedPlan


def has_unseen_unknowns(plan: SavedPlan) -> bool:
    """Terraform lists each attribute that bears on a change, even by way of a local value or a dynamic block."""
    seen = {
        (names, block_and_attribute)
        for names, module in plan.modules.items()
        for block in (*module.resources, *module.module_calls.values())
        for steps in _mentioned(block.expressions)
        for block_and_attribute in _readings(steps)
    }
    for names, module in plan.modules.items():
        for output in module.outputs.values():
            seen.update((names, each) for steps in mentions(output.expression) for each in _readings(steps))
    by_address = {each.address: each for each in plan.resources}
    for relevant in plan.document.relevant_attributes or ():
        if source := by_address.get(relevant.resource):
            attribute = tuple(step for step in (relevant.attribute or [])[:1] if isinstance(step, str))
            if inside(source.values.after_unknown, attribute) is True or (not attribute and source.action != "none"):
                names, block = call_names(source.module), (source.type, source.name)
                if (names, (*block, *attribute)) not in seen:
                    return True
    return False


def _mentioned(written: Any) -> Iterator[Steps]:
    if isinstance(written, list):
        for block in written:
            yield from _mentioned(block)
    elif isinstance(written, dict):
        for each in written.values():
            yield from _mentioned(each) if isinstance(each, list) else mentions(expression_of(each))


def _readings(steps: Steps) -> list[Steps]:
    """Type, name and attribute. The step after the name may be a key."""
    steps = steps[1:] if steps[:1] == ("data",) else steps
    return [steps[:3], (*steps[:2], *steps[3:4])] if len(steps) > 3 else [steps]
