"""Logging that Terraform turns on with a block, and the API with a flag inside that block."""

from gcefleet.declare import Codec, Json, Place


class WhenEnabled(Codec):
    def encode(self, value: Json, place: Place) -> Json:
        return value | {"enable": True}

    def decode(self, value: Json) -> Json | None:
        return value if value.get("enable", bool(value)) else None
