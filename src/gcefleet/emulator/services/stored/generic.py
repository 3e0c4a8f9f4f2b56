"""One service for any regular collection. The discovery digest tells it the methods, the fields and the places."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

from gcefleet.emulator.discovery import Field, ListOf, Method, load
from gcefleet.emulator.documents import Json, clone, fill, fingerprint, merge_patch, omit, pick
from gcefleet.emulator.errors import check_fingerprint, invalid
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.links import Link, global_scope
from gcefleet.emulator.services.collection import Editable, paths_of, with_label_fingerprint
from gcefleet.emulator.services.service import Handler, Request
from gcefleet.emulator.services.stored.references import resolve_links
from gcefleet.emulator.world import World

_ON_AN_ITEM = re.compile(r"(add|get|patch|remove)([A-Z]\w+)")
_SETTER = re.compile(r"set(?!IamPolicy)([A-Z]\w+)")
_SET_BY_A_METHOD = ("labels", "securityPolicy", "edgeSecurityPolicy")


class Stored(Editable):
    """Keeps what it is sent, once its links resolve. A subclass adds behaviour in `settle`, and methods in `verbs`."""

    verbs: ClassVar[tuple[str, ...]] = (*Editable.verbs, "setLabels")
    defaults: ClassVar[Mapping[str, Any]] = {}
    required: ClassVar[tuple[str, ...]] = ()
    private: ClassVar[tuple[str, ...]] = ()  # What is kept in a resource although its schema has no such field.
    only_stored: ClassVar[bool] = True  # For the coverage page: nothing follows from what a resource says.

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._methods = [method for name in self.names for method in load("beta").services[name].values()]
        gets = [method for method in self._methods if method.id.endswith(".get")]
        self.schema = str(gets[0].response)
        self.fields: dict[str, Field] = load("beta").fields(self.schema)
        self.kind = _uncapitalized(self.schema)
        self.scopes = tuple(sorted(method.path.split("/")[2] for method in gets))

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        """Check and complete a resource whose links are resolved. Returns what else it uses."""
        return []

    def handlers(self) -> dict[str, Handler]:
        return {m.id: handler for m in self._methods if (handler := self._by_pattern(m))} | super().handlers()

    def complete(self, resource: Json, link: Link) -> list[Link]:
        previous = self.store.find(link) or {}
        for field in ("params", "labelFingerprint", "region", "zone"):
            resource.pop(field, None)
        fields = Fields(fill(resource, **clone(dict(self.defaults))))
        for field in self.required:
            fields.need(field)
        used = resolve_links(self.world, link, resource, self.schema) + self.settle(fields, link)
        if "fingerprint" in self.fields:  # Each write gives a new one, even if it restores an earlier state.
            resource["fingerprint"] = fingerprint([previous.get("fingerprint"), omit(resource, "fingerprint")])
        return used

    def view(self, resource: Json) -> Json:
        """Fields that the schema lacks are dropped on the way out."""
        with_id = resource["selfLink"].parent / resource["id"]
        return with_label_fingerprint(resource) | {"selfLinkWithId": with_id}

    def edited(self, request: Request) -> Json:
        link = request.target
        if link.count("/") == 3:  # The oldest methods of target proxies have no `global` in their path.
            link = global_scope(link.project) / link.parent.name / link.name
        return self.world.lookup(link)

    def patch(self, request: Request) -> Json:
        resource = self.edited(request)
        check_fingerprint(request.body.get("fingerprint"), resource.get("fingerprint"))
        return self.replace(request, resource, _patched(resource, request))

    def update(self, request: Request) -> Json:
        if request.method.verb == "PATCH":
            return self.patch(request)
        resource = self.edited(request)
        check_fingerprint(request.body.get("fingerprint"), resource.get("fingerprint"))
        outputs = (name for name, field in self.fields.items() if field.output_only)
        kept = pick(resource, "name", *outputs, *_SET_BY_A_METHOD, *self.private)
        return self.replace(request, resource, clone(kept) | request.body)

    def change(self, request: Request, **changes: object) -> Json:
        """Replace whole fields. None removes one."""
        resource = self.edited(request)
        changed = {field: value for field, value in (resource | changes).items() if value is not None}
        return self.replace(request, resource, clone(changed))

    # The methods whose names say what they do.

    def _by_pattern(self, method: Method) -> Handler | None:
        verb = method.id.partition(".")[2]
        sent = [*load("beta").fields(method.request or "")]
        if (match := _SETTER.fullmatch(verb)) and len(sent) == 1:
            field = next(filter(self.fields.__contains__, (_uncapitalized(match[1]), *sent)), None)
            return partial(self._set, field, sent[0]) if field else None
        if (match := _ON_AN_ITEM.fullmatch(verb)) and (listed := self.fields.get(f"{_uncapitalized(match[2])}s")):
            actions = {"add": self._add, "get": self._get, "patch": self._patch, "remove": self._remove}
            key = "priority" if verb.endswith("Rule") else "name"
            if isinstance(listed.shape, ListOf) and (match[1] == "add" or key in (*method.query, *sent)):
                return partial(actions[match[1]], f"{_uncapitalized(match[2])}s", key)
        return None

    def _set(self, field: str, sent: str, request: Request) -> Json:
        return self.change(request, **{field: request.body.get(sent)})

    def _add(self, field: str, key: str, request: Request) -> Json:
        items = self.edited(request).get(field, [])
        item = fill(request.body, priority=0) if key == "priority" else request.body
        if request.query.get("replaceExistingAssociation"):
            items = [other for other in items if other.get(key) != item.get(key)]
        taken = any(other.get(key) == item.get(key) for other in items)
        request.fields.refuse(key, taken, f"Cannot have {field} with the same {key}.")
        return self.change(request, **{field: [*items, item]})

    def _get(self, field: str, key: str, request: Request) -> Json:
        return _named(self.store.get(request.target).get(field, []), key, request)

    def _patch(self, field: str, key: str, request: Request) -> Json:
        items = self.edited(request).get(field, [])
        old = _named(items, key, request)
        new = pick(old, key) | _patched(old, request)
        taken = any(other is not old and other.get(key) == new.get(key) for other in items)
        request.fields.refuse(key, taken, f"Cannot have {field} with the same {key}.")
        return self.change(request, **{field: [new if item is old else item for item in items]})

    def _remove(self, field: str, key: str, request: Request) -> Json:
        items = self.edited(request).get(field, [])
        gone = _named(items, key, request)
        return self.change(request, **{field: [item for item in items if item is not gone]})


def stored(*names: str, required: tuple[str, ...] = (), **defaults: object) -> type[Stored]:
    """The service for twin collections that need nothing but required fields and defaults."""
    return type(names[0], (Stored,), {"names": names, "required": required, "defaults": defaults})


def _named(items: list[Json], key: str, request: Request) -> Json:
    wanted = request.query.get(key, request.body.get(key, 0 if key == "priority" else None))
    for item in items:
        if item.get(key) == wanted:
            return item
    noun = "A rule" if key == "priority" else "An association"
    raise invalid(key, wanted, f"{noun} with that {key} does not exist.")


def _patched(document: Json, request: Request) -> Json:
    """A mask names the fields to clear before the body is merged in."""
    result: Json = clone(document)
    for path in paths_of(request.query.get("updateMask", "")):
        outer, _, last = path.rpartition(".")
        owner = Fields(result).get(outer) if outer else result
        if isinstance(owner, dict) and path not in ("name", "id", "selfLink"):
            owner.pop(last, None)
    return merge_patch(result, request.body)


def _uncapitalized(word: str) -> str:
    return word[0].lower() + word[1:]
