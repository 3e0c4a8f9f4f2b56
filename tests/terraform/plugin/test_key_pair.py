import time
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from gcefleet.terraform.plugin.key_pair import new_key_pair


def test_a_strict_parser_accepts_each_certificate_and_its_key():
    for _ in range(300):  # Lengths vary with the key and the signature.
        pair = new_key_pair()
        certificate = x509.load_der_x509_certificate(pair.certificate)
        certificate.verify_directly_issued_by(certificate)
        assert load_pem_private_key(pair.private_key, None).public_key() == certificate.public_key()
    assert [extension.value for extension in certificate.extensions] == [
        x509.SubjectAlternativeName([x509.DNSName("localhost")]),
        x509.BasicConstraints(ca=True, path_length=None),
    ]


@pytest.mark.parametrize("year", [2026, 2049, 2051])
def test_it_is_valid_from_an_hour_ago_for_a_year(monkeypatch, year):
    now = datetime(year, 6, 1, tzinfo=UTC)
    monkeypatch.setattr(time, "time", now.timestamp)
    certificate = x509.load_der_x509_certificate(new_key_pair().certificate)
    assert certificate.not_valid_before_utc == now - timedelta(hours=1)
    assert certificate.not_valid_after_utc == now + timedelta(days=365)
