"""What breaks between two schemas, as text or as the draft of a release note."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from math import inf
from typing import Literal, NamedTuple, TypeAlias

from gcefleet.commands.schema.format import Constraint, FieldFacts, Side, TypeFacts, joined
from gcefleet.text import inert

Level: TypeAlias = Literal["breaking", "added", "other"]


class Finding(NamedTuple):
    level: Level
    path: str  # Of the field, or "" for the whole type.
    text: str  # Our own words, with {} for each value. What a file says goes in the values, to be quoted.
    values: tuple[object, ...] = ()


def breaking(path: str, text: str, *values: object) -> Finding:
    return Finding("breaking", path, text, values)


def added(path: str, text: str, *values: object) -> Finding:
    return Finding("added", path, text, values)


def other(path: str, text: str, *values: object) -> Finding:
    return Finding("other", path, text, values)


_REPLACING = ("never", "sometimes", "always")


def _compare_fields(old: Mapping[str, FieldFacts], new: Mapping[str, FieldFacts], complete: bool) -> Iterator[Finding]:
    settled: set[str] = set()  # Fields whose one finding speaks for all that is inside them.
    for path in sorted(old.keys() | new.keys()):
        was, now, parent = old.get(path), new.get(path), path.rpartition(".")[0]
        if parent in settled:
            settled.add(path)
            continue
        outer = old.get(parent)
        unwritten = outer is not None and outer.mode == "computed"  # No configuration has the block that it is in.
        if whole := _as_a_whole(path, was, now, unwritten, complete):
            settled.add(path)
            yield whole
        elif was and now:
            yield from _mode(path, was, now, unwritten, complete)
            if was.sensitive != now.sensitive:
                yield other(path, "is now sensitive" if now.sensitive else "is no longer sensitive")
            if now.write_only and not was.write_only:
                yield breaking(path, "is now write-only, so whatever reads it gets null")
            elif was.write_only and not now.write_only:
                yield breaking(path, "is no longer write-only, so it takes no ephemeral value")
            if was.mode == "computed":
                continue
            yield from _counts(path, was, now, complete)
            if complete:
                yield from _values(path, was, now)
                with_parent = outer and parent in new and outer.replaces != new[parent].replaces == "always"
                yield from () if with_parent else _replacement(path, was, now)


def _as_a_whole(
    path: str, was: FieldFacts | None, now: FieldFacts | None, unwritten: bool, complete: bool
) -> Finding | None:
    if now is None:
        return breaking(path, "was removed")
    if was is None:
        return added(path, "is new") if unwritten else _new(path, now, complete)
    if now.mode == "computed" != was.mode:
        return breaking(path, "is now computed only, and cannot be set")
    if was.type != now.type:
        return breaking(path, "changed type from {} to {}", was.type, now.type)
    if was.block != now.block and was.mode != "computed":
        return breaking(path, "is now a block, not an attribute" if now.block else "is now an attribute, not a block")
    return None


def _new(path: str, now: FieldFacts, complete: bool) -> Finding:
    if now.mode == "required":
        return breaking(path, "is new and required")
    if complete and now.default and now.replaces != "never":  # What exists was made without the default.
        return breaking(path, "is new, and its default {} may force replacement", json.dumps(now.default))
    return added(path, "is new")


def _mode(path: str, was: FieldFacts, now: FieldFacts, unwritten: bool, complete: bool) -> Iterator[Finding]:
    before, after = was.mode, now.mode
    if not complete:  # Terraform's form does not say whether a block is computed.
        before = "optional" if was.block and before == "optional+computed" else before
        if now.block and after != "required":
            after = "optional+computed" if before == "computed" else "optional"
    if before == after or unwritten:
        return
    if after == "required":
        yield breaking(path, "is now required")
    elif after == "optional" and before != "required":
        yield breaking(path, "is no longer computed")
    elif before == "computed":
        yield added(path, "can now be set")
    else:
        yield other(path, "is now optional" if before == "required" else "is now computed when it is not set")


def _counts(path: str, was: FieldFacts, now: FieldFacts, complete: bool) -> Iterator[Finding]:
    def most(field: FieldFacts) -> float:
        return min(inf if each is None else each for each in (field.max_items, field.max_length if complete else None))

    yield from _bound(path, "greatest length" if now.type == "string" else "greatest item count", most(was), most(now))
    said_by_mode = (was.mode == "required") != (now.mode == "required") and max(was.min_items, now.min_items) <= 1
    if not said_by_mode:
        yield from _bound(path, "least item count", was.min_items, now.min_items, lower=True)


def _bound(path: str, name: str, was: float | None, now: float | None, *, lower: bool = False) -> Iterator[Finding]:
    before, after = ((-inf if lower else inf) if each is None else each for each in (was, now))
    if before != after:
        report = breaking if (after > before) == lower else other
        shown = ("none" if abs(each) == inf else each for each in (before, after))
        yield report(path, f"changed its {name} from {{}} to {{}}", *shown)


def _values(path: str, was: FieldFacts, now: FieldFacts) -> Iterator[Finding]:
    if was.default != now.default and "required" not in (was.mode, now.mode):
        yield breaking(path, "changed its default from {} to {}", json.dumps(was.default), json.dumps(now.default))
    if was.choices is None and now.choices is not None:
        yield breaking(path, "now takes only {}", ", ".join(now.choices))
    elif was.choices is not None and now.choices is None:
        yield other(path, "is no longer limited to a list of values")
    elif was.choices is not None and now.choices is not None:
        if gone := set(was.choices) - set(now.choices):
            yield breaking(path, "no longer takes {}", ", ".join(sorted(gone)))
        if fresh := set(now.choices) - set(was.choices):
            yield added(path, "now also takes {}", ", ".join(sorted(fresh)))
    yield from _bound(path, "minimum", was.minimum, now.minimum, lower=True)
    yield from _bound(path, "maximum", was.maximum, now.maximum)
    for name, before, after in (("pattern", was.pattern, now.pattern), ("check", was.custom, now.custom)):
        if before != after and after is not None:
            yield breaking(path, f"has the new {name} {{}}, which may refuse more", after)
        elif before != after:
            yield other(path, f"lost the {name} {{}}", before)
    for kind in sorted(set(was.suppresses) - set(now.suppresses)):
        yield breaking(path, "lost the diff suppression {}", kind)
    for kind in sorted(set(now.suppresses) - set(was.suppresses)):
        yield other(path, "gained the diff suppression {}", kind)


def _replacement(path: str, was: FieldFacts, now: FieldFacts) -> Iterator[Finding]:
    if was.replaces != now.replaces:
        report = breaking if _REPLACING.index(now.replaces) > _REPLACING.index(was.replaces) else other
        yield report(path, f"now {now.replaces} forces replacement (before: {was.replaces})")
    elif was.replacing_edits:
        if edits := _edits_only_in(now, was):
            yield breaking(path, "now forces replacement from {}", edits)
        if now.replacing_edits and (edits := _edits_only_in(was, now)):
            yield other(path, "no longer forces replacement from {}", edits)


def _edits_only_in(one: FieldFacts, another: FieldFacts) -> str:
    choices = {"unset", *(another.choices or ())}  # An edit counts only if both versions take its values.
    edits = set(one.replacing_edits) - set(another.replacing_edits)
    return ", ".join(sorted(edit for edit in edits if choices.issuperset(edit.split(" to "))))


_ONLY_IN_DUMPS = (
    "defaults",
    "forced replacement",
    "enums, ranges and patterns",
    "item counts of attributes",
    "whether a block is computed",
    "cross-field constraints",
    "plan-time rules",
    "diff suppression",
    "id and import forms",
)


class Located(NamedTuple):
    kind: str  # "provider", "resource" or "data source".
    name: str
    finding: Finding


class Comparison(NamedTuple):
    found: list[Located]
    unchecked: tuple[str, ...]

    @property
    def breaks(self) -> bool:
        return any(each.finding.level == "breaking" for each in self.found)


def compare(old: Side, new: Side) -> Comparison:
    complete, identities = old.complete and new.complete, old.has_identities and new.has_identities
    found: list[Located] = []
    for kind, before, after in (
        ("provider", {"": old.dump.provider}, {"": new.dump.provider}),
        ("resource", old.dump.resources, new.dump.resources),
        ("data source", old.dump.data_sources, new.dump.data_sources),
    ):
        for name in sorted(before.keys() | after.keys()):
            if name not in before or name not in after:
                found.append(Located(kind, name, added("", "is new") if name in after else breaking("", "was removed")))
            elif before[name] != after[name]:
                found += (Located(kind, name, each) for each in _type(before[name], after[name], complete, identities))
    return Comparison(found, (() if complete else _ONLY_IN_DUMPS) + (() if identities else ("identities",)))


def _type(old: TypeFacts, new: TypeFacts, complete: bool, identities: bool) -> Iterator[Finding]:
    if old.version != new.version:
        yield other("", "changed its schema version from {} to {}", old.version, new.version)
    yield from _compare_fields(old.fields, new.fields, complete)
    if identities:
        yield from _identity(old, new)
    if complete:
        yield from _ids(old, new)
        yield from _constraints(old, new)
        yield from _rules(old, new)


def _identity(old: TypeFacts, new: TypeFacts) -> Iterator[Finding]:
    if bool(old.identity) != bool(new.identity):
        yield added("", "can now be imported by identity") if new.identity else breaking("", "lost its identity")
        return
    if old.identity_version != new.identity_version:
        yield other("", "changed its identity version from {} to {}", old.identity_version, new.identity_version)
    for finding in _compare_fields(old.identity, new.identity, complete=False):
        yield finding._replace(text=f"of its identity {finding.text}")


def _ids(old: TypeFacts, new: TypeFacts) -> Iterator[Finding]:
    if old.id != new.id:
        yield breaking("", "changed its id from {} to {}", old.id, new.id)
    for form in old.import_forms:
        if form not in new.import_forms:
            yield breaking("", "lost the import form {}", form)
        elif (reading := _read_as(form, new.import_forms)) != _read_as(form, old.import_forms):
            yield breaking("", "now reads an import id of the form {} as {}", form, reading)
    for form in new.import_forms:
        if form not in old.import_forms:
            yield added("", "has the new import form {}", form)


def _read_as(form: str, forms: list[str]) -> str:
    """Import takes the first form that fits, so one can hide another."""
    parts = form.split("/")
    return next(
        candidate
        for candidate in forms
        if len(slots := candidate.split("/")) == len(parts)
        and all(slot == part or slot.startswith("{") for slot, part in zip(slots, parts, strict=True))
    )


def _constraints(old: TypeFacts, new: TypeFacts) -> Iterator[Finding]:
    """Only what can refuse a configuration that was valid is a break."""
    settable = {""} | {path for path, field in old.fields.items() if field.mode != "computed"}
    standing: defaultdict[str, list[Constraint]] = defaultdict(list)
    for each in old.constraints:
        standing[each.block].append(each)
    for rule in new.constraints:
        before = standing[rule.block]
        if rule.block not in settable or rule in before:
            continue
        is_about_new_fields = rule.fields and settable.isdisjoint(joined(rule.block, name) for name in rule.fields)
        if rule.kind == "custom" and not is_about_new_fields:
            yield breaking(rule.block, "has the new constraint {}, which may refuse more", rule.name)
        if rule.kind in ("at_most_one", "exactly_one"):
            exclusive = [set(each.fields) for each in before if each.kind in ("at_most_one", "exactly_one")]
            names = [name for name in rule.fields if joined(rule.block, name) in settable]
            if any(not any(group.issuperset(pair) for group in exclusive) for pair in combinations(names, 2)):
                yield breaking(rule.block, "now takes at most one of {}", ", ".join(rule.fields))
        if rule.kind in ("at_least_one", "exactly_one"):
            needed = [set(each.fields) for each in before if each.kind in ("at_least_one", "exactly_one")]
            fields = (old.fields.get(joined(rule.block, name)) for name in rule.fields)
            required = any(field and field.mode == "required" for field in fields)
            if not required and not any(group.issubset(rule.fields) for group in needed):
                yield breaking(rule.block, "now needs one of {}", ", ".join(rule.fields))
    for rule in old.constraints:
        if rule not in new.constraints and (not rule.block or rule.block in new.fields):
            yield other(
                rule.block, "no longer has the constraint {}", rule.name or f"{rule.kind}({', '.join(rule.fields)})"
            )


def _rules(old: TypeFacts, new: TypeFacts) -> Iterator[Finding]:
    for name in sorted(old.rules.keys() | new.rules.keys()):
        before, after = old.rules.get(name), new.rules.get(name)
        if before == after:
            continue
        if after == "error":
            yield breaking("", "can now be refused by the rule {}", name)
        elif after is None:
            yield other("", "is no longer checked by the rule {}", name)
        else:
            yield (
                other("", "now only gets a warning from the rule {}", name)
                if before
                else added("", "has the new warning {}", name)
            )


_HEADINGS = {"breaking": "Breaking changes", "added": "Additions", "other": "Other changes"}
_LONGEST_VALUE = 400


def as_text(comparison: Comparison) -> str:
    return "\n\n".join(_paragraphs(comparison, "{}:\n", "  ", _inert)) + "\n"


def as_markdown(comparison: Comparison) -> str:
    return "\n\n".join(_paragraphs(comparison, "## {}\n\n", "- ", _code)) + "\n"


def _paragraphs(comparison: Comparison, heading: str, bullet: str, quote: Callable[[object], str]) -> Iterator[str]:
    counts = []
    for level, title in _HEADINGS.items():
        lines = [bullet + _sentence(each, quote) for each in comparison.found if each.finding.level == level]
        counts.append(f"{title}: {len(lines)}.")
        if lines:
            yield heading.format(title) + "\n".join(lines)
    if comparison.unchecked:
        yield f"Not checked, because `providers schema -json` does not give them: {'; '.join(comparison.unchecked)}."
    yield " ".join(counts) if comparison.found else "No differences."


def _sentence(located: Located, quote: Callable[[object], str]) -> str:
    finding = located.finding
    subject = "Provider block" if located.kind == "provider" else f"{located.kind.capitalize()} {quote(located.name)}"
    field = f": {quote(finding.path)}" if finding.path else ""
    return f"{subject}{field} {finding.text.format(*map(quote, finding.values))}."


def _inert(value: object) -> str:
    text = str(value)
    return inert(text[:_LONGEST_VALUE]) + "..." * (len(text) > _LONGEST_VALUE) or '""'


def _code(value: object) -> str:
    """Nothing in a code span is markup, but for the backtick that would end it."""
    return "`" + _inert(value).replace("`", r"\x60") + "`"
