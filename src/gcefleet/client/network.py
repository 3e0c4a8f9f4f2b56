"""The proxies and certificate authorities of every call. The rules are Go's, so that one environment suits all."""

import ipaddress
import os
import re
import ssl
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from gcefleet.client import urls
from gcefleet.client.errors import ClientError
from gcefleet.text import decode

TRUST_ADVICE = "Set SSL_CERT_FILE or SSL_CERT_DIR to trust a private authority."
LARGEST_BUNDLE = 8 << 20

_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----", re.ASCII)


def proxy_for(url: str) -> str | None:
    """Only https is proxied: a proxy could read anything else."""
    target = urlsplit(url)
    proxy = _variable("HTTPS_PROXY")
    if not proxy or target.scheme != "https" or urls.is_loopback(url):
        return None
    exceptions = (entry.strip() for entry in _variable("NO_PROXY").lower().split(","))
    if any(_covers(entry, target.hostname or "", target.port or 443) for entry in exceptions if entry):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not urls.is_http(proxy):  # Not quoted back, since it may hold a password.
        raise ClientError("HTTPS_PROXY must be an http or https URL, with any password in it percent-encoded.")
    return proxy


def _variable(name: str) -> str:
    return (os.environ.get(name) or os.environ.get(name.lower(), "")).strip()


def _covers(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", entry):
        return int(with_port[2]) == port and _covers(with_port[1].strip("[]"), host, port)
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        domain = entry.removeprefix("*")
        return host.endswith(domain) if domain.startswith(".") else host == entry or host.endswith(f".{entry}")


def tls_context() -> ssl.SSLContext:
    trusting = ssl.create_default_context()
    trusting.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 would refuse company authorities that Go accepts.
    system = ssl.get_default_verify_paths()
    # The archive's Python knows of no store, and neither do python.org's builds for macOS.
    if not os.path.exists(system.openssl_cafile) and not os.path.exists(system.openssl_capath):
        import certifi

        trusting.load_verify_locations(certifi.where())
        for bundle in filter(os.path.isfile, _SYSTEM_BUNDLES):
            with suppress(OSError):
                trusting.load_verify_locations(bundle)
                break
    for file in _named_files():
        for certificate in _certificates_in(file):
            with suppress(ssl.SSLError):
                trusting.load_verify_locations(cadata=certificate)
    return trusting


def _named_files() -> list[Path]:
    """OpenSSL reads only those files of a folder that are named after their hash. Go reads them all."""
    names = map(os.environ.get, ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))
    files = [Path(name) for name in names if name]
    for folder in filter(None, os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)):
        with suppress(OSError):
            files += Path(folder).iterdir()
    return files


def _certificates_in(file: Path) -> list[str]:
    try:
        if not file.is_file() or file.stat().st_size > LARGEST_BUNDLE:
            return []
        content = file.read_bytes()
    except OSError:
        return []
    return _CERTIFICATE.findall(decode(content))
