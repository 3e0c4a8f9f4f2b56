"""Which attributes of a type a configuration sets or names, read from its text: the protocol shows no references.

Nothing is evaluated. An attribute that is named on some other value counts if objects of the type are passed around.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from gcefleet.terraform import UnreadableError, hcl

Names: TypeAlias = tuple[str, ...]  # From a resource down to an attribute, without indexes.

_NAME = r"[A-Za-z_][\w-]*"
_STEP = re.compile(rf"""\s*(?:\.\s*(?P<name>{_NAME})|\.\s*(?:\*|\d+)|\[\s*\\?"(?P<key>{_NAME})\\?"\s*\]|\[)""")
# A root, or the end of a value that steps follow, or the second argument of lookup().
_START = re.compile(rf"""(?<![\w.-])(?P<root>{_NAME})|[)\]}}]|,\s*\\?"(?P<argument>{_NAME})\\?"\s*[,)]""")
# How many names after each root only say which value is meant.
_OWN_STEPS = {"var": 1, "local": 1, "module": 2, "run": 2}
_ADDRESSES = (("moved", "from"), ("moved", "to"), ("removed", "from"), ("import", "to"))


class Mentions:
    """A type is written as in a reference: `google_compute_disk`, or `data.google_compute_disk`."""

    def __init__(self, files: Mapping[Path, str], other_provider: str = "") -> None:
        """Blocks that name `other_provider` as theirs are left out, and so are references that can only mean them."""
        self._other_provider = other_provider
        self._is_own: defaultdict[tuple[str, str], set[bool]] = defaultdict(set)  # By type and name.
        self._unread = dict(files)
        self._text = "\n".join(files.values())
        self._set: defaultdict[str, set[Names]] = defaultdict(set)
        self._ignored: defaultdict[str, set[Names]] = defaultdict(set)
        self._named: defaultdict[str, set[tuple[str, Names]]] = defaultdict(set)  # With the name of the resource.
        self._loose: set[str] = set()  # Attributes of values whose type is not plain to see.
        self._unparsed: set[str] = set()  # Every word of the files that cannot be parsed.

    def has(self, word: str) -> bool:
        return word.removeprefix("data.") in self._text

    def sets(self, type_name: str, path: Names) -> bool:
        return self._look(type_name, path) and (path in self._set[type_name] or path[-1] in self._unparsed)

    def ignored(self, type_name: str) -> set[Names]:
        """What ignore_changes lists in any block of the type. `all` is the empty path."""
        found = self._ignored[type_name] if self._look(type_name, ("ignore_changes",)) else set()
        return {() if path == ("all",) else path for path in found}

    def names(self, type_name: str, path: Names) -> bool:
        if not self._look(type_name, path):
            return False
        if path[-1] in self._unparsed:
            return True
        named = {names for name, names in self._named[type_name] if self._is_own[type_name, name] != {False}}
        named |= {()} if type_name.removeprefix("data.") in self._unparsed else set()
        return any(
            each[: len(path)] == path[: len(each)] and self._loose.issuperset(path[len(each) :]) for each in named
        )

    def _look(self, type_name: str, path: Names) -> bool:
        """Parses only the files that can matter, which are mostly none."""
        if not (self.has(path[-1]) and self.has(type_name)):
            return False
        words = (type_name.removeprefix("data."), *path)
        for file in [file for file, text in self._unread.items() if any(word in text for word in words)]:
            text = self._unread.pop(file)
            try:
                for block in hcl.parse_module(file, text, code_only=True):
                    self._enter(block)
            except UnreadableError:
                self._unparsed.update(re.findall(_NAME, text))
        return True

    @cached_property
    def _resource_types(self) -> set[str]:
        return set(re.findall(rf'(?:\bresource\s+"?|"(?=google_))({_NAME})', self._text))

    def _enter(self, block: hcl.Item) -> None:
        for inner in block.body if block.keys[0] == "check" else ():
            if inner.keys[0] == "data":
                self._enter(inner)
        kind, *labels = block.keys
        own = {"resource": "{}", "data": "data.{}"}.get(kind, "").format(*labels[:1], "")
        providers = [re.findall(_NAME, str(item.value))[:1] for item in block.body if item.keys == ("provider",)]
        self._is_own[own, block.keys[-1]].add(is_own := [self._other_provider] not in providers)
        own = own if is_own else ""
        self._set[own].update(_arguments(block.body))
        for item in block.walk():
            if not isinstance(item.value, str) or item.keys[0] == "depends_on" or (kind, item.keys[0]) in _ADDRESSES:
                continue
            if item.keys[0] == "ignore_changes":
                self._ignored[own].update((root, *names) for root, names, _ in _traversals(item.value) if root)
            elif (kind, item.keys[0]) == ("variable", "type"):  # What is passed in must have these attributes.
                self._loose.update(re.findall(_NAME, item.value))
            else:
                for traversal in _traversals(item.value):
                    self._refer(own, *traversal)

    def _refer(self, own: str, root: str, names: Names, keys: set[int]) -> None:
        """`keys` are the positions of the names that were written as an index, and so may be keys of for_each."""
        if root == "self":
            self._named[own].add(("", names))
        elif names and (root == "data" or root in self._resource_types):
            type_name, start = (f"data.{names[0]}", 2) if root == "data" else (root, 1)
            name = "".join(names[start - 1 : start])
            self._named[type_name].update({(name, names[start:]), (name, names[start + (start in keys) :])})
            self._loose.update(names[start + 1 :])
        else:
            self._loose.update(names[_OWN_STEPS.get(root, 0) :])


def _arguments(body: list[hcl.Item], above: Names = ()) -> Iterator[Names]:
    for item in body:
        if item.keys[0] != "dynamic":
            yield (path := (*above, item.keys[0]))
            yield from _arguments(item.body, path)
            continue
        # In JSON the label is a block of its own.
        for name, dynamic in [(item.keys[1], item)] if item.keys[1:] else [(each.keys[0], each) for each in item.body]:
            yield (*above, name)
            for content in hcl.blocks(dynamic.body, "content"):
                yield from _arguments(content.body, (*above, name))


def _traversals(code: str) -> Iterator[tuple[str, Names, set[int]]]:
    """Each with its root, which is empty where the steps follow a call or a literal."""
    taken: set[int] = set()  # The brackets that close an index of a traversal.
    for start in _START.finditer(code):
        if start.start() in taken:
            continue
        names, keys, position = [start["argument"]] if start["argument"] else [], set(), start.end()
        while step := _STEP.match(code, position):
            position = _closing(code, step.end()) if step[0].endswith("[") else step.end()
            taken.add(position - 1)
            keys |= {len(names)} if step["key"] else set()
            names += filter(None, [step["name"] or step["key"]])
        yield start["root"] or "", tuple(names), keys


def _closing(code: str, position: int) -> int:
    depth = 1
    for bracket in re.compile(r"[][]").finditer(code, position):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.end()
    return len(code)
