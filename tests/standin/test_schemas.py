"""The cache of the official provider's schemas."""

import pytest

from gcefleet.standin.schemas import SchemaCache
from gcefleet.terraform.plugin import protocol_pb2 as pb

WHOLE = pb.SchemaIndex(resources={"google_thing": b"\x08\x01"}).SerializeToString()


@pytest.fixture
def cache(tmp_path):
    def make(checksum="h1:a", run="one", content=b"\x7fELF"):
        (tmp_path / "binary").write_bytes(content)
        environment = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "GCEFLEET_RUN_DIR": str(tmp_path / run)}
        return SchemaCache(tmp_path / "binary", checksum, environment)

    return make


def test_a_later_command_finds_the_schema_of_the_same_checksum_alone(cache):
    cache().keep(WHOLE, b"")
    assert cache(run="two").schemas.whole == WHOLE
    assert cache("h1:b", run="two").schemas is None


@pytest.mark.parametrize("kind", [{"checksum": ""}, {"content": b"#!/bin/sh"}])
def test_what_a_checksum_does_not_vouch_for_is_kept_for_one_run(cache, kind):
    cache(**kind).keep(WHOLE, b"")
    assert cache(**kind).schemas.whole == WHOLE
    assert cache(run="two", **kind).schemas is None


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data.replace(b"thing", b"think"), bytes.hex])
def test_a_damaged_entry_counts_as_none(cache, tmp_path, damage):
    cache().keep(WHOLE, b"")
    (entry,) = (tmp_path / "cache/gcefleet/schemas").iterdir()
    damaged = damage(entry.read_bytes())
    entry.write_bytes(damaged.encode() if isinstance(damaged, str) else damaged)
    assert cache().schemas is None


def test_without_a_usable_cache_the_launches_of_one_run_still_share_the_schema(cache, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    cache().keep(WHOLE, b"")
    assert cache().schemas.whole == WHOLE


def test_the_cache_does_not_grow_for_ever(cache, tmp_path):
    for number in range(12):
        cache(f"h1:{number}").keep(WHOLE, b"")
    assert len(list((tmp_path / "cache/gcefleet/schemas").iterdir())) == 8
    assert cache("h1:11").schemas
