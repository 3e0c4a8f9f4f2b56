"""What the mocks ask of the emulator: a project's number, the scenario's values, and the calls of `effects`."""

from typing import Any
from urllib.parse import quote

import msgspec

from gcefleet.standin.members import Member, Members
from gcefleet.standin.official import Launch
from gcefleet.terraform.values import DiagnosticError, Object

_SECONDS = 60


class Entry(msgspec.Struct):
    """A `[[mock]]` table."""

    type: str
    where: Object
    values: Object


class Lookup(msgspec.Struct):
    project_id: str
    project_number: str
    mocks: list[Entry]


class Emulator:
    def __init__(self, launch: Launch) -> None:
        self._origin = launch.origin
        self._known: dict[str, Lookup] = {}

    async def lookup(self, project: str) -> Lookup:
        """Through the control API, which a scenario's faults spare."""
        if project not in self._known:
            answer = await self.post("control/v1/lookup", {"project": project})
            self._known[project] = msgspec.convert(answer, Lookup)
        return self._known[project]

    async def call(self, path: str, body: Object) -> Object:
        operation = await self.post(f"compute/v1/{quote(path)}", body)
        return await self.post(f"compute/v1/{operation['selfLink'].partition('/compute/v1/')[2]}/wait", {})

    async def post(self, path: str, body: Object) -> Object:
        from gcefleet.client.errors import TransportError
        from gcefleet.client.transport import Transport

        transport, headers = Transport(self._origin), {"Content-Type": "application/json"}
        try:
            reply = await transport.send("POST", f"{self._origin}/{path}", headers, msgspec.json.encode(body), _SECONDS)
        except TransportError as failure:
            raise DiagnosticError("The emulator did not answer", str(failure)) from None
        finally:
            await transport.close()
        answer: Object = msgspec.json.decode(reply.body)
        if reply.status != 200:
            raise DiagnosticError("The emulator refused a mock's call", answer["error"]["message"])
        return answer


def checked(value: Any, member: Member, path: str) -> Any:
    """A scenario's value in the attribute's type. A block's missing attributes are null."""
    if member.members is not None and member.type == "single" and isinstance(value, dict):
        check_names(value, member.members, path)
        return {
            name: checked(value[name], each, f"{path}.{name}") if name in value else each.unset()
            for name, each in member.members.items()
        }
    kind = member.type if isinstance(member.type, str) else member.type[0]
    if kind in ("list", "set", "map"):
        element = member._replace(type="single" if member.members is not None else member.type[1])
        if kind == "map" and isinstance(value, dict):
            return {key: checked(each, element, f"{path}.{key}") for key, each in value.items()}
        if kind != "map" and isinstance(value, list):
            return [checked(each, element, path) for each in value]
    elif kind == "string" and type(value) in (str, int):
        return str(value)
    elif type(value) in {"number": (int, float), "bool": (bool,)}.get(kind, ()):
        return value
    raise refusal(f"{path} must be a {'table' if kind in ('single', 'map') else kind}.")


def check_names(values: Object, members: Members, path: str) -> None:
    if unknown := sorted(values.keys() - members.keys()):
        raise refusal(f"{path} has no attribute {unknown[0]!r}.")


def refusal(detail: str) -> DiagnosticError:
    return DiagnosticError("The scenario has a bad [[mock]]", detail)
