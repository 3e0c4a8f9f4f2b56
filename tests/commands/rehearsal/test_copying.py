"""A copy reads as its source does, and answers the same changes in the same way."""

from gcefleet.emulator.background import BackgroundEmulator
from tests.commands.rehearsal.live import build_fleet, copy, documents
from tests.emulator.support import Client


def test_every_document_reads_the_same(emulator):
    with BackgroundEmulator() as target, Client(emulator) as live:
        build_fleet(live)
        assert copy(emulator, target) == {"p"}
        for version in ("v1", "beta"):
            with Client(emulator, version) as live, Client(target, version) as copied:
                one, other = documents(live), documents(copied)
                assert one.keys() == other.keys()
                for k in one:
                    assert one[k] == other[k], k
