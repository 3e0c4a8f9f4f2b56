"""Text from outside: read from bytes, and made safe to print."""

import json


def decode(data: bytes | bytearray, errors: str = "replace") -> str:
    """The same text however an editor or a shell saved it: UTF-8 or UTF-16, with or without a BOM or CRLF."""
    return data.decode(json.detect_encoding(bytes(data[:4])), errors).replace("\r\n", "\n")


def inert(text: str) -> str:
    """With an escape in place of each character that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
