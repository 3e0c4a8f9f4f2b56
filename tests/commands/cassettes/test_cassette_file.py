import gzip
import re
import resource
from pathlib import Path

import msgspec
import pytest

from gcefleet.commands.cassettes import format as cassette
from gcefleet.commands.cassettes.format import CassetteError, Writer, difference, read

V1 = Path(__file__).with_name("v1.jsonl")  # Every release must open it.
HEADER = '{"gcefleet_cassette": 1}\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "c").write_text(V1.read_text(), encoding, newline="\r\n")
    insert, _wait, get = read(tmp_path / "c")
    assert (insert.method, insert.request["name"], get.status, get.response["sizeGb"]) == ("POST", "data", 200, "10")


def test_a_torn_last_line_is_left_out(tmp_path):
    (tmp_path / "c").write_text(V1.read_text()[:-40])
    warnings = []
    assert read(tmp_path / "c", warnings.append) == read(V1)[:2]
    assert "line 4, is cut short" in warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a cassette"),
        ('{"gcefleet_cassette": 2}', "Upgrade gcefleet"),
        (HEADER + '{"method"\n{}', "line 2, is not one JSON object"),
        (HEADER + '\n{"method": "GET", "path": "/"}', "line 3, is no exchange: Object missing required field `status`"),
        (HEADER + " " * 999, "the limit for a cassette"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_explained(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(cassette, "MAX_BYTES", 999)
    (tmp_path / "c").write_text(text)
    with pytest.raises(CassetteError, match=re.escape(message)):
        read(tmp_path / "c")


@pytest.mark.parametrize("text", ['{"version": 4, "resources": []}', f"# {HEADER}"])
def test_a_file_that_is_no_cassette_is_not_recorded_over(tmp_path, text):
    (tmp_path / "terraform.tfstate").write_text(text)
    with pytest.raises(CassetteError, match="which is not a cassette"):
        Writer(tmp_path / "terraform.tfstate")


def test_a_full_disk_is_reported_once(tmp_path):
    writer, exchange, limits = Writer(tmp_path / "c"), read(V1)[0], resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(HEADER), limits[1]))
    try:
        with pytest.raises(CassetteError, match="Cannot write"):
            writer.add(exchange)
        writer.close()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("earlier", [b"", HEADER.encode(), HEADER.encode("utf-8-sig"), HEADER.encode("utf-16")])
def test_an_earlier_cassette_stays_until_the_first_exchange(tmp_path, earlier):
    (file := tmp_path / "c").write_bytes(earlier)
    writer = Writer(file)
    assert file.read_bytes() == earlier
    writer.add(read(V1)[0])
    assert (read(file), file.stat().st_mode & 0o777) == (read(V1)[:1], 0o600)
    writer.close()


def test_a_difference_names_each_place():
    assert difference({"a": [{"b": 1}], "c": "\x1b"}, {"a": [{"b": True}, 2], "c": ""}) == [
        "a[0].b: 1 -> true",
        "a[1]: (absent) -> 2",
        'c: "\\u001b" -> ""',
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: HEADER.encode() + b"[" + b"[]," * (6 << 20), "line 2, goes over 16 MiB in one line"),
        (lambda: HEADER.encode() + (b"[]," * 10**6 + b"\n") * 6, "line 6, goes over 10,000,000 JSON values"),
        (lambda: HEADER.encode() + b"\n" * 10**6, "goes over 500,000 lines"),
        (lambda: HEADER.encode() + b"[" * 10**5 + b"\n", "nested more than 64 deep"),
        (lambda: HEADER.encode() + b"\n" * 10**4 + b"\xff\n", "line 10002 is neither UTF-8"),
        (lambda: gzip.compress(HEADER.encode() + b" " * 10**6), "is not a cassette"),
    ],
    ids=["line", "values", "lines", "depth", "encoding", "compressed"],
)
def test_a_file_that_would_exhaust_memory_is_refused(tmp_path, content, message):
    (tmp_path / "c").write_bytes(content())
    with pytest.raises(CassetteError, match=message):
        read(tmp_path / "c")


@pytest.mark.parametrize(
    "change", [{"response": "x" * 3000}, {"response": [0] * 200}, {"method": "OPTIONS"}, {"status": 101}], ids=range(4)
)
def test_what_could_not_be_read_is_not_written(tmp_path, monkeypatch, change):
    first, writer = read(V1)[0], Writer(tmp_path / "c")
    monkeypatch.setattr(cassette, "MAX_LINE_BYTES", 2000)
    monkeypatch.setattr(cassette, "MAX_VALUES", 200)
    writer.add(first)
    with pytest.raises(CassetteError):
        writer.add(msgspec.structs.replace(first, **change))
    writer.close()
    assert read(tmp_path / "c") == [first]
