"""The builder's parts. tests/e2e/archive tries what it builds."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import Distribution
from pathlib import Path

import pytest

from dev.dist import BuildError, conda, elf, licences, release, tree, wheels
from dev.dist.__main__ import main
from dev.dist.pack import pack
from dev.dist.release import STEM
from tests.support.tools import ROOT


def archive(folder, platform="linux_amd64", content="a"):
    with zipfile.ZipFile(file := folder / f"{STEM}_{platform}.zip", "w") as packed:
        packed.writestr("file", content)
    return file


def listing(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def distribution(folder, *names):
    (info := folder / "Some_Thing-1.0.dist-info").mkdir()
    for name in names:
        (info / name).write_text("text")
    (info / "METADATA").write_text("Name: Some_Thing\nVersion: 1.0\n")
    (info / "RECORD").write_text("".join(f"{info.name}/{name},,\n" for name in ("METADATA", *names)))
    return Distribution.at(info)


def test_the_checksums_cover_every_platform_and_the_manifest(tmp_path):
    out = tmp_path / "out"
    assert main([str(archive(tmp_path)), str(archive(tmp_path, "linux_arm64", "b")), f"--out={out}"]) == 0
    files = listing(out)
    sums = files.pop(f"{STEM}_SHA256SUMS").decode().splitlines()
    assert len(sums) == 3
    assert sums == [f"{hashlib.sha256(files[name]).hexdigest()}  {name}" for name in sorted(files)]


def test_a_release_replaces_all_of_the_last_one_of_its_version(tmp_path):
    kept, stale = archive(tmp_path), [archive(tmp_path, "linux_arm64"), tmp_path / f"{STEM}_SHA256SUMS.sig"]
    stale[1].touch()
    (tmp_path / "notes").touch()
    release.write(tmp_path, [kept], None)
    assert set(listing(tmp_path)) == {"notes", kept.name, f"{STEM}_SHA256SUMS", f"{STEM}_manifest.json"}


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda file: os.truncate(file, 60_000_000) or [file], "must stay under 60,000,000"),
        (lambda file: os.truncate(file, 20) or [file], "not a whole zip"),
        (lambda file: [file.rename(file.with_name("terraform-provider-gcefleet_0.0.1_linux_amd64.zip"))], "not named"),
        (lambda file: [file, file], "two of"),
        (lambda file: file.unlink() or [file], "No such file"),
    ],
)
def test_a_bad_archive_leaves_the_last_release(tmp_path, capsys, spoil, said):
    out, file = tmp_path / "out", archive(tmp_path)
    release.write(out, [file], None)
    before = listing(out)
    assert main([*map(str, spoil(file)), f"--out={out}"]) == 1
    assert said in capsys.readouterr().err
    assert listing(out) == before


def test_packing_heeds_neither_times_nor_modes(tmp_path):
    for name, mode, seconds in (("a", 0o600, 1e9), ("b", 0o777, 2e9)):
        (tmp_path / name).mkdir()
        for file, text in ((tmp_path / name / "start", "#!/bin/sh"), (tmp_path / name / "data", "x")):
            file.write_text(text)
            file.chmod(mode)
            os.utime(file, (seconds, seconds))
        pack(tmp_path / name, tmp_path / f"{name}.zip")
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.zip").read_bytes()
    with zipfile.ZipFile(tmp_path / "a.zip") as packed:
        assert [each.external_attr >> 16 for each in packed.infolist()] == [0o100644, 0o100755]


def test_a_prefix_goes_and_nothing_in_a_binary_moves():
    content = b"a\0/long/prefix/x:/long/prefix/y\0b"
    assert conda.without_prefix(content, b"/long/prefix", binary=False) == b"a\0/dev/null/x:/dev/null/y\0b"
    assert conda.without_prefix(content, b"/long/prefix", binary=True) == b"a\0/dev/null/x:/dev/null/y\0\0\0\0\0\0\0b"


def test_each_conda_package_is_pinned_to_a_build():
    lines = [line for file in (ROOT / "dev/dist/pins").iterdir() for line in file.read_text().splitlines()]
    assert lines
    assert [line for line in lines if not re.fullmatch(r"#.*|[\w-]+=[\d.]+=\w+", line)] == []


def test_a_platform_without_pins_is_refused(tmp_path):
    with pytest.raises(BuildError, match="this is darwin_arm64"):
        conda.create("darwin_arm64", tmp_path)


def test_a_package_that_is_not_pinned_is_refused(tmp_path):
    found = [distribution(tmp_path)]
    wheels.require_pinned(found, "some.thing==1.0\n")
    with pytest.raises(BuildError, match="does not pin some-thing"):
        wheels.require_pinned(found, "some-thing-else==1.0\n")


def test_a_licence_brings_its_notice(tmp_path):
    found = licences.files([licences.of_distribution(distribution(tmp_path, "LICENSE.txt", "NOTICE", "WHEEL"))])
    assert sorted(found) == ["licenses/some-thing-1.0/LICENSE.txt", "licenses/some-thing-1.0/NOTICE"]


def test_a_package_without_a_licence_is_refused(tmp_path):
    with pytest.raises(BuildError, match="no licence for some-thing"):
        licences.files([licences.of_distribution(distribution(tmp_path, "AUTHORS"))])


def test_a_file_that_git_does_not_track_stays_out(tmp_path):
    (package := tmp_path / "src/gcefleet").mkdir(parents=True)
    (package / "tracked.py").write_text("old")
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    with pytest.raises(BuildError, match="tracks nothing"):
        dict(tree.own_files(tmp_path))
    subprocess.run(["git", "add", "."], cwd=tmp_path, check=True)
    (package / "tracked.py").write_text("new")
    (package / "stray.py").touch()
    assert dict(tree.own_files(tmp_path)) == {"gcefleet/tracked.py": b"new"}


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("readelf"), reason="Needs Linux and readelf.")
def test_a_library_that_is_missing_or_needs_a_newer_glibc_is_refused(tmp_path, monkeypatch):
    from re2 import _re2

    readelf, module = Path(shutil.which("readelf")), Path(shutil.copy(_re2.__file__, tmp_path))
    monkeypatch.setattr(tree, "GLIBC", elf.needs(module, readelf).glibc)
    with pytest.raises(BuildError, match=r"needs lib/libstdc\+\+.so.6, which no pinned package has"):
        tree.add_libraries(tmp_path, {}, readelf)
    monkeypatch.setattr(tree, "GLIBC", (2, 1))
    with pytest.raises(BuildError, match=r"needs glibc 2\.\d+, and the manual promises 2\.1\."):
        tree.add_libraries(tmp_path, {}, readelf)
