import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from gcefleet import __version__
from gcefleet.commands.install.archive import Archive
from tests.client.credentials.conftest import authority, google  # noqa: F401
from tests.e2e.archive.host import Host
from tests.e2e.archive.servers import tls_in_front_of


@pytest.fixture(scope="session")
def builds():
    return Path(os.environ.get("GCEFLEET_TEST_BUILDS") or pytest.skip("Needs `make test-dist`."))


@pytest.fixture(scope="session")
def archive(builds):
    (found,) = builds.glob("first/*.zip")
    return found


@pytest.fixture(scope="session")
def unpacked(archive, tmp_path_factory):
    with Archive(archive, __version__).unpacked() as executable:
        return shutil.copytree(executable.parent, tmp_path_factory.mktemp("unpacked") / "with a späce")


@pytest.fixture
def endpoint(emulator, authority):  # noqa: F811
    with tls_in_front_of(emulator.endpoint, authority[1]) as address:
        yield address


@pytest.fixture
def host(cli, endpoint, authority, tmp_path):  # noqa: F811
    return Host(tmp_path / "a höst", cli, endpoint, authority[0])


@pytest.fixture(scope="session")
def key():
    """The name of a throw-away signing key, which gpg finds while the session lasts."""
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:  # Short, for gpg's socket.
        patch.setenv("GNUPGHOME", home)
        name = "release@example.invalid"
        subprocess.run(["gpg", "--batch", "--passphrase=", "--quick-generate-key", name, "rsa2048"], check=True)
        yield name
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], check=True)
