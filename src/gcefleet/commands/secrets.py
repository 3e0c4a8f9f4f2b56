"""A plan's values with the sensitive ones taken out."""

from collections.abc import Iterable, Iterator
from typing import Any

from gcefleet.terraform.plans.plan import Planned, SavedPlan
from gcefleet.terraform.plans.references import inside
from gcefleet.terraform.values import UNKNOWN

HIDDEN = "(sensitive)"
_STEMS = ("name", "name_prefix", "base_instance_name")  # Google builds other names from these.
_COPIES = {"effective_labels": "labels", "terraform_labels": "labels"}  # The provider fills these in, unmarked.
_SHORTEST = 4  # Anything shorter turns up by chance, and is hidden only where it is marked.


class Secrets:
    """Terraform marks a sensitive value where it was written, but not the ids and links that repeat it.

    The texts in `commonplace` are hidden only where they are marked.
    """

    def __init__(self, plan: SavedPlan, commonplace: Iterable[str] = ()) -> None:
        self._texts = set(_texts(plan.sensitive_inputs(), True))
        self._marked: set[Planned] = set()
        for each in plan.resources:
            if _has_mark(marks := _marks(each)):
                self._marked.add(each)
                for values in filter(None, (each.values.before, each.values.after)):
                    self._texts.update(_texts(values, marks))
                    if inside(marks, ("name_prefix",)) is True:
                        self._texts.update(_texts(values.get("name"), True))
        self._texts.difference_update(commonplace)

    def __bool__(self) -> bool:
        return bool(self._texts or self._marked)

    def hide(self, text: str) -> str:
        """Of a link, only the secret part, so that it still leads somewhere."""
        if text in self._texts:
            return HIDDEN
        return "/".join(HIDDEN if part in self._texts else part for part in text.split("/")) if "/" in text else text

    def masked(self, resource: Planned) -> tuple[Any, Any]:
        """Before and after. Of a hidden value they tell only whether it changes."""
        before, after = resource.values.before, resource.values.after
        marks = _marks(resource) if resource in self._marked else None
        stems = [
            text
            for values in filter(None, (before, after))
            for name in _STEMS
            for text in _texts(values.get(name), inside(marks, (name,)) is True)
        ]
        return self._mask(before, before, marks, stems), self._mask(after, before, marks, stems)

    def _mask(self, value: Any, old: Any, marks: Any, stems: list[str]) -> Any:
        if value is None or value == [] or value == {}:
            return value
        stand_in = HIDDEN if old in (value, None, UNKNOWN) else f"{HIDDEN}*"
        if isinstance(value, str):
            if marks is True or any(stem in value for stem in stems):
                return stand_in
            hidden = self.hide(value)
            return f"{hidden}*" if isinstance(old, str) and old != value and self.hide(old) == hidden else hidden
        if isinstance(value, dict):
            if marks is True:
                return {HIDDEN: stand_in}
            return {
                key: self._mask(item, inside(old, (key,)), inside(marks, (key,)), stems) for key, item in value.items()
            }
        if isinstance(value, list):
            if marks is True:
                return [stand_in]
            return [self._mask(item, inside(old, (at,)), inside(marks, (at,)), stems) for at, item in enumerate(value)]
        return UNKNOWN if marks is True else value


def _marks(resource: Planned) -> Any:
    """What is sensitive on one side of a change is hidden on both."""
    values = resource.values
    marks = _either(values.before_sensitive, values.after_sensitive)
    if marks is True:
        return dict.fromkeys([*(values.before or ()), *(values.after or ())], True)
    if isinstance(marks, dict):
        return marks | {copy: _either(marks.get(copy), marks[name]) for copy, name in _COPIES.items() if name in marks}
    return None


def _either(one: Any, other: Any) -> Any:
    if one is True or other is True:
        return True
    if isinstance(one, dict) and isinstance(other, dict) and one != other:
        return {key: _either(one.get(key), other.get(key)) for key in one.keys() | other.keys()}
    if isinstance(one, list) and isinstance(other, list) and one != other:
        return [*map(_either, one, other), *one[len(other) :], *other[len(one) :]]
    return one or other


def _has_mark(marks: Any) -> bool:
    if isinstance(marks, dict | list):
        return any(map(_has_mark, marks.values() if isinstance(marks, dict) else marks))
    return marks is True


def _texts(value: Any, marks: Any) -> Iterator[str]:
    if isinstance(value, dict | list) and marks and marks is not UNKNOWN:
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, True if marks is True else inside(marks, (step,)))
    elif marks is True and isinstance(value, str) and len(value) >= _SHORTEST:
        yield value
