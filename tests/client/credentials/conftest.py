import pytest

from tests.client.conftest import _no_names_resolve, _quick_retries  # noqa: F401
from tests.client.credentials.servers import Google, make_authority, serving


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authority")
    return folder / "ca.pem", make_authority(folder)


@pytest.fixture
def google(authority, monkeypatch, tmp_path):
    """Stands behind every name, as the proxy, and is the metadata server too."""
    bundle, tls = authority
    google = Google()
    with serving(google, tls) as google.address:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:p%40ss@{google.address}")
        monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
        monkeypatch.setenv("GCE_METADATA_HOST", google.address)
        monkeypatch.setenv("GCE_METADATA_IP", google.address)
        monkeypatch.setenv("HOME", str(tmp_path))
        for name in ("NO_GCE_CHECK", "CLOUDSDK_CONFIG", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            monkeypatch.delenv(name, raising=False)
        yield google
