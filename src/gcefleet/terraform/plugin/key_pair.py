"""The throw-away certificate with which each side of a plugin's connection proves itself."""

import marshal
import os
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

HOST_NAME = "localhost"  # What go-plugin expects, even on a Unix socket.


class KeyPair(NamedTuple):
    certificate: bytes  # DER
    private_key: bytes  # PEM


def new_key_pair() -> KeyPair:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.fromtimestamp(time.time(), UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, HOST_NAME)])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST_NAME)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)  # It is its own authority.
        .sign(key, hashes.SHA256())
    )
    private_key = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return KeyPair(certificate.public_bytes(Encoding.DER), private_key)


def begin_key_pair() -> Callable[[], KeyPair]:
    """Makes one in a child process, since importing cryptography is a fifth of a launch. No thread may be running."""
    ours, theirs = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(theirs, marshal.dumps(tuple(new_key_pair())))
        finally:
            os._exit(0)
    os.close(theirs)

    def result() -> KeyPair:
        with open(ours, "rb") as pipe:
            made = pipe.read()
        os.waitpid(child, 0)
        return KeyPair(*marshal.loads(made)) if made else new_key_pair()  # That raises the child's failure here.

    return result
