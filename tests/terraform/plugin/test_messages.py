import msgspec
import pytest
from msgspec.msgpack import Ext

from gcefleet.terraform.plugin import messages
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.values import UNKNOWN


def decoded(value, type_):
    packed = pb.DynamicValue(msgpack=msgspec.msgpack.encode({"x": value}))
    return messages.decode(packed, messages.numeric_part(("object", {"x": type_})))["x"]


@pytest.mark.parametrize("extension", [Ext(0, b"\0"), Ext(12, b"\x81\x01\xc2")])
def test_plain_and_refined_unknowns_are_unknown(extension):
    assert decoded([extension], ("list", "number")) == [UNKNOWN]
    assert decoded(extension, ("map", "string")) is UNKNOWN


def test_another_extension_is_refused():
    with pytest.raises(ValueError, match="extension 7"):
        decoded(Ext(7, b"\0"), "string")


@pytest.mark.parametrize(
    ("sent", "number"), [(3.0, 3), (3, 3), (0.5, 0.5), ("0.6", 0.6), ("-18446744073709551617", -(2**64) - 1)]
)
def test_numbers_become_ints_when_whole(sent, number):
    [value] = decoded({"key": [sent]}, ("map", ("set", "number")))["key"]
    assert (value, type(value)) == (number, type(number))


def test_text_that_looks_like_a_number_stays_text():
    assert decoded("0.6", "string") == "0.6"


def test_numbers_are_found_among_other_members():
    inner = ("object", {"text": "string", "tags": ("map", "string"), "sizes": ("list", ("object", {"n": "number"}))})
    sent = {"text": "0.6", "tags": {"a": "1"}, "sizes": [{"n": "0.6"}]}
    assert decoded([sent], ("set", inner)) == [sent | {"sizes": [{"n": 0.6}]}]


def test_json_is_read_too():
    value = messages.decode(pb.DynamicValue(json=b'{"x": [2.0, 0.6, null]}'), ("object", {"x": ("list", "number")}))
    assert repr(value) == "{'x': [2, 0.6, None]}"
    assert repr(messages.decode_json(b'{"x": 1e3}')) == "{'x': 1000}"


def test_absent_and_null_are_none():
    assert messages.decode(pb.DynamicValue(), ("object", {})) is None
    assert messages.decode(messages.encode(None), ("object", {})) is None


def test_values_survive_a_round_trip():
    value = {"x": [UNKNOWN, None, 1, 0.25, 2**64], "y": True}
    assert messages.decode(messages.encode(value), ("object", {"x": ("list", "number"), "y": "bool"})) == value


@pytest.mark.parametrize("value", [b"bytes", float("nan"), object()])
def test_what_terraform_cannot_hold_is_refused(value):
    with pytest.raises(TypeError, match="Terraform has no value"):
        messages.encode({"x": value})
