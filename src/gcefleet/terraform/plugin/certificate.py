"""A throw-away key and its self-signed certificate (RFC 5280, RFC 5915).

Their shape never varies, so they are spelt out here: cryptography.x509 would add a sixth to every launch.
"""

import base64
import os
import time
from typing import NamedTuple

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

HOST_NAME = "localhost"  # What go-plugin expects, even on a Unix socket.

# DER's tags, and the values that need no computing.
_INTEGER, _BITS, _OCTETS, _UTF8, _UTC_TIME, _LONG_TIME, _SEQUENCE, _SET = 2, 3, 4, 0x0C, 0x17, 0x18, 0x30, 0x31
_DNS_NAME, _FIELD_0, _FIELD_1, _FIELD_3 = 0x82, 0xA0, 0xA1, 0xA3
_TRUE = bytes.fromhex("0101ff")
_COMMON_NAME = bytes.fromhex("0603550403")
_ALTERNATIVE_NAMES = bytes.fromhex("0603551d11")
_BASIC_CONSTRAINTS = bytes.fromhex("0603551d13")
_EC_PUBLIC_KEY = bytes.fromhex("06072a8648ce3d0201")
_P256 = bytes.fromhex("06082a8648ce3d030107")
_ECDSA_WITH_SHA256 = bytes.fromhex("06082a8648ce3d040302")


class KeyPair(NamedTuple):
    certificate: bytes  # DER
    private_key: bytes  # PEM


def new_key_pair() -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    numbers = key.private_numbers()
    point = _der(_BITS, b"\0\4", numbers.public_numbers.x.to_bytes(32), numbers.public_numbers.y.to_bytes(32))
    algorithm = _sequence(_ECDSA_WITH_SHA256)
    name = _sequence(_der(_SET, _sequence(_COMMON_NAME, _der(_UTF8, HOST_NAME.encode()))))
    extensions = _sequence(
        _sequence(_ALTERNATIVE_NAMES, _der(_OCTETS, _sequence(_der(_DNS_NAME, HOST_NAME.encode())))),
        _sequence(_BASIC_CONSTRAINTS, _TRUE, _der(_OCTETS, _sequence(_TRUE))),  # It is its own authority.
    )
    signed = _sequence(
        _der(_FIELD_0, _der(_INTEGER, b"\2")),  # Version 3.
        _der(_INTEGER, b"\1", os.urandom(16)),  # The serial number, which must be positive.
        algorithm,
        name,
        _sequence(_hours_from_now(-1), _hours_from_now(365 * 24)),
        name,
        _sequence(_sequence(_EC_PUBLIC_KEY, _P256), point),
        _der(_FIELD_3, extensions),
    )
    certificate = _sequence(signed, algorithm, _der(_BITS, b"\0", key.sign(signed, ec.ECDSA(hashes.SHA256()))))
    secret = _der(_OCTETS, numbers.private_value.to_bytes(32))
    private = base64.encodebytes(_sequence(_der(_INTEGER, b"\1"), secret, _der(_FIELD_0, _P256), _der(_FIELD_1, point)))
    label = b"EC PRIVATE KEY"
    return KeyPair(certificate, b"-----BEGIN %b-----\n%b-----END %b-----\n" % (label, private, label))


def _hours_from_now(hours: int) -> bytes:
    moment = time.gmtime(time.time() + hours * 3600)
    text = time.strftime("%Y%m%d%H%M%SZ", moment).encode()
    return _der(_UTC_TIME, text[2:]) if moment.tm_year < 2050 else _der(_LONG_TIME, text)


def _sequence(*parts: bytes) -> bytes:
    return _der(_SEQUENCE, *parts)


def _der(tag: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    length = len(content).to_bytes((len(content).bit_length() + 7) // 8 or 1)
    return bytes([tag] if len(content) < 0x80 else [tag, 0x80 | len(length)]) + length + content
