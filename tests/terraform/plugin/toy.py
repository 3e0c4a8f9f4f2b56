"""A provider of boxes that exist only in state. A box's `fault` says how its calls go wrong."""

import asyncio
import sys

from gcefleet.terraform.plugin.interface import Outcome, Stored
from gcefleet.terraform.plugin.server import serve
from gcefleet.terraform.values import (
    UNKNOWN,
    Attribute,
    Body,
    DiagnosticError,
    IdentityAttribute,
    IdentitySchema,
    Key,
    NestedBlock,
    ProviderSchema,
    Schema,
    error,
    warning,
)

LID = Body([Attribute("labels", ("map", "string"), optional=True)], [], "Covers the box.")
BOX = Body(
    [
        Attribute("id", "string", computed=True),
        Attribute("name", "string", "Names the box.", required=True),
        Attribute("ratio", "number", optional=True),
        Attribute("colour", "string", optional=True),
        Attribute("fault", "string", optional=True),
        Attribute("crowd", "number", "Apply waits until this many are in flight.", optional=True),
        Attribute("secret", ("list", ("object", {"pin": "number"})), optional=True, sensitive=True, deprecated=True),
    ],
    [NestedBlock("lid", "list", LID, max_items=1)],
)
GREETING = Body([Attribute("name", "string", required=True), Attribute("text", "string", computed=True)], [])
SCHEMA = ProviderSchema(
    provider=Schema(Body([Attribute("greeting", "string", optional=True)], [])),
    provider_meta=Schema(Body([Attribute("module_name", "string", optional=True)], [])),
    resources={"toy_box": Schema(BOX, version=2)},
    data_sources={"toy_greeting": Schema(GREETING)},
)
IDENTITIES = {"toy_box": IdentitySchema([IdentityAttribute("name", required=True)], version=1)}


class Toy:
    def __init__(self):
        self.greeting = None
        self.stopped = asyncio.Event()
        self.crowded = asyncio.Event()
        self.arrived = 0

    def schema(self):
        return SCHEMA

    def identity_schemas(self):
        return IDENTITIES

    def validate_provider(self, config):
        return [warning("Silent", path=("greeting",))] if config["greeting"] == "" else []

    def validate_resource(self, type_name, config):
        labels = config["lid"][0]["labels"] if config["lid"] else None
        return (
            [error("Bad label", "Not that one.", ("lid", 0, "labels", Key("bad")))] if "bad" in (labels or {}) else []
        )

    async def while_validating(self):
        return []

    def validate_data_source(self, type_name, config):
        return [] if config["name"] else [error("No name", path=("name",))]

    def configure(self, config, terraform_version):
        self.greeting = f"{config['greeting']} from {terraform_version}"
        return []

    def upgrade_state(self, type_name, version, state):
        return state | {"colour": f"upgraded from {version}"} if version < 2 else state

    def upgrade_identity(self, type_name, version, identity):
        return {"name": identity["old_name"]} if version < 1 else identity

    async def read(self, type_name, current):
        await self.misbehave(current.state, "read")
        return Outcome(current)

    async def plan(self, type_name, prior, proposed, config):
        if proposed is None:
            return Outcome(Stored(None), [warning("Box will go")])
        # A default for an attribute that is not computed: Terraform takes that only from the legacy type system.
        planned = proposed | {"id": proposed["id"] or UNKNOWN, "colour": config["colour"] or "brown"}
        renamed = prior.state and prior.state["name"] != planned["name"]
        return Outcome(Stored(planned, b"planned", prior.identity), (), [("name",)] if renamed else [])

    async def apply(self, type_name, prior, planned, config):
        if (box := planned.state) is None:
            return Outcome(Stored(None))
        await self.misbehave(box, "apply")
        if box["crowd"]:
            await self.wait_for_crowd(box["crowd"])
        made = box | {"id": object() if box["fault"] == "apply:garbage" else f"{box['name']}/{box['ratio']!r}"}
        return Outcome(Stored(made, planned.private + b", applied", {"name": box["name"]}))

    async def import_resource(self, type_name, import_id, identity):
        name = identity["name"] if identity else import_id
        if name == "missing":
            return Outcome(Stored(None), [error("No such box")])
        blank = {attribute.name: None for attribute in BOX.attributes}
        box = blank | {"id": f"{name}/None", "name": name, "colour": "brown", "lid": []}
        return Outcome(Stored(box, b"imported", {"name": name}))

    async def read_data_source(self, type_name, config):
        return Outcome(Stored(config | {"text": f"{self.greeting}, {config['name']}"}))

    def stop(self):
        self.stopped.set()

    async def close(self, abandoned):
        print("toy closed", file=sys.stderr)

    async def wait_for_crowd(self, size):
        self.arrived += 1
        if self.arrived >= size:
            self.crowded.set()
        await asyncio.wait_for(self.crowded.wait(), 60)

    async def misbehave(self, box, call):
        if box["fault"] == f"{call}:refuse":
            raise DiagnosticError("Refused", "The box said no.", ("fault",))
        if box["fault"] == f"{call}:crash":
            raise ZeroDivisionError("boxes per lid")
        if box["fault"] == f"{call}:cancel":
            raise asyncio.CancelledError
        if box["fault"] == f"{call}:hang":
            await self.stopped.wait()


if __name__ == "__main__":
    sys.exit(serve(Toy()))
