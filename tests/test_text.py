import pytest

from gcefleet.text import decode


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_text_reads_the_same_however_it_was_saved(encoding, newline):
    assert decode(f"a = 1{newline}b = é{newline}".encode(encoding)) == "a = 1\nb = é\n"


def test_bytes_that_are_no_text_are_replaced_unless_the_caller_is_strict():
    assert decode(b"ab\xff") == "ab\ufffd"
    with pytest.raises(UnicodeDecodeError):
        decode(b"ab\xff", "strict")
