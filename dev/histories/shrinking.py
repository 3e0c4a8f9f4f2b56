"""Makes a history that breaks an invariant as short as it can be."""

from dataclasses import fields, replace

from dev.histories.history import ViolationError, play
from dev.histories.steps import Step


def violation(host, steps, tally=None):
    try:
        play(host, steps, tally)
    except ViolationError as found:
        return found
    return None


def shrunk(host, steps, invariant):
    def breaks(candidate):
        return getattr(violation(host, candidate), "invariant", None) == invariant

    steps = next((steps[:count] for count in range(1, len(steps)) if breaks(steps[:count])), steps)
    for index in reversed(range(len(steps))):
        if index and breaks(without := steps[:index] + steps[index + 1 :]):
            steps = without
    for index in reversed(range(len(steps))):
        for simplify in _simplifications(steps[index]):
            if breaks(candidate := [*steps[:index], simplify(steps[index]), *steps[index + 1 :]]):
                steps = candidate
    return steps


def _simplifications(step):
    for name in (each.name for each in fields(step) if getattr(step, each.name)):
        if name in ("edits", "before", "between", "unknown"):
            for item in getattr(step, name):
                yield lambda step, name=name, item=item: replace(step, **{name: _without(getattr(step, name), item)})
        else:
            yield lambda step, name=name: replace(step, **{name: getattr(Step(), name)})


def _without(items, item):
    if isinstance(items, dict):
        return {key: value for key, value in items.items() if key != item}
    return tuple(each for each in items if each != item)
