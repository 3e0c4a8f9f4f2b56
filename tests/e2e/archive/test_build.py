"""What dev/dist/build_twice.sh has built."""

import json
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from dev.dist import release
from dev.dist.release import STEM
from gcefleet import __version__
from gcefleet.commands.install.mirror import EXECUTABLE, platforms
from tests.support.tools import ROOT

pytestmark = pytest.mark.archive


@pytest.fixture(scope="module")
def content(archive):
    with zipfile.ZipFile(archive) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def test_two_builds_give_the_same_bytes(builds):
    first, second = (
        {file.name: file.read_bytes() for file in (builds / each).iterdir()} for each in ("first", "second")
    )
    assert sorted(first) == [f"{STEM}_SHA256SUMS", f"{STEM}_{platforms()[0]}.zip", f"{STEM}_manifest.json"]
    assert [name for name in first | second if first.get(name) != second.get(name)] == []


def test_it_names_neither_this_machine_nor_a_package_index(content, builds):
    paths = [f"{ROOT}/", f"{Path.home()}/.", str(builds), "gcefleet-dist-", "_placehold_"]
    unwanted = re.compile("|".join([*map(re.escape, paths), r"pypi\.\w+/|pythonhosted|anaconda\.\w+/"]).encode())
    assert [name for name, data in content.items() if unwanted.search(data)] == []


def test_the_clis_find_only_the_plugin_and_python_no_source(content):
    assert [name for name in content if "/" not in name] == [EXECUTABLE, f"{EXECUTABLE}_v{__version__}"]
    assert [
        name for name in content if re.search(r"\.py$|__pycache__|readline|curses|tkinter|/pip|/tests?/", name)
    ] == []


def test_each_package_and_library_has_its_licence(content):
    licensed = {name.split("/")[1].rpartition("-")[0] for name in content if name.startswith("licenses/")}
    packages = {
        found[1].replace("_", "-") for name in content if (found := re.search(r"(\w+)-[\w.]+\.dist-info", name))
    }
    libraries = [name for name in content if re.fullmatch(r"lib/[^/]+", name)]
    assert {"aiohttp", "google-auth"} <= packages <= licensed
    assert {"python", "openssl", "libstdcxx"} <= licensed - packages
    assert len(licensed - packages) == len(libraries)  # OpenSSL has two, and Python none.


def test_the_signature_is_binary_and_covers_the_checksums(archive, key, tmp_path):
    *_, manifest, sums, signature = release.write(tmp_path, [archive], key)
    assert json.loads(manifest.read_text()) == {"version": 1, "metadata": {"protocol_versions": ["5.0"]}}
    assert signature.name == f"{STEM}_SHA256SUMS.sig"
    assert b"BEGIN PGP" not in signature.read_bytes()
    assert subprocess.run(["gpg", "--verify", signature, sums]).returncode == 0
    sums.write_text(sums.read_text() + "\n")
    assert subprocess.run(["gpg", "--verify", signature, sums]).returncode == 1


def test_an_unknown_key_leaves_the_earlier_release(archive, key, tmp_path):
    before = {file: file.read_bytes() for file in release.write(tmp_path, [archive], key)}
    with pytest.raises(subprocess.CalledProcessError):
        release.write(tmp_path, [archive], "0123456789ABCDEF")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
