"""Text from outside: read from bytes, and made safe to print."""

import io
import json


def decode(data: bytes | bytearray, errors: str = "replace") -> str:
    """The same text however an editor or a shell saved it: UTF-8 or UTF-16, with or without a BOM or CRLF."""
    return data.decode(json.detect_encoding(bytes(data[:4])), errors).replace("\r\n", "\n")


def stream(file: io.BufferedReader) -> io.TextIOWrapper:
    """The same, for a file that is too large to read at once."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)))


def inert(text: str) -> str:
    """With an escape in place of each character that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
