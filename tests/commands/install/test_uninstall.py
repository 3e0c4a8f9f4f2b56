import pytest
from click.testing import CliRunner

from gcefleet.cli.main import main
from gcefleet.commands.install import mirror
from gcefleet.commands.install.receipt import Receipt


def gcefleet(*args, code=0):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_it_leaves_things_as_they_were_and_can_be_repeated(tmp_path, home):
    (home / ".local").mkdir()
    before = tree(tmp_path)
    gcefleet("install")
    gcefleet("install")
    gcefleet("install", "--dir", tmp_path / "deep" / "mirror")
    assert gcefleet("uninstall").count("Removed") == 3
    assert tree(tmp_path) == before
    assert "Nothing to remove" in gcefleet("uninstall")


def test_dir_removes_that_mirror_alone(tmp_path):
    gcefleet("install")
    before = tree(tmp_path)
    gcefleet("install", "--dir", tmp_path / "mirror")
    gcefleet("uninstall", "--dir", tmp_path / "mirror")
    assert tree(tmp_path) == before


def test_a_mirror_that_install_did_not_list_stays(tmp_path):
    mirror.install(mirror.default_directory())
    before = tree(tmp_path)
    assert "Nothing to remove" in gcefleet("uninstall")
    assert tree(tmp_path) == before


def test_what_is_not_ours_survives(tmp_path):
    gcefleet("install")
    record, shim, edited, *_ = mirror.files(mirror.default_directory())
    other_provider = record.parents[2] / "acme" / "tool" / "1.0.0" / "linux_amd64" / "terraform-provider-tool"
    other_provider.parent.mkdir(parents=True)
    foreign = [other_provider, shim.with_name("notes"), edited, mirror.user_record().with_name("notes")]
    for file in foreign:
        file.write_text("mine")
    linked = mirror.install(tmp_path / "theirs")
    (record.parent / "9.9.9").symlink_to(linked.parents[1])

    assert "Kept what else" in gcefleet("uninstall")
    assert [file.read_text() for file in foreign] == ["mine"] * 4
    assert (linked.exists(), shim.exists(), record.exists()) == (True, False, False)


def test_files_that_install_wrote_through_a_link_go_and_the_link_stays(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    mirror.default_directory().mkdir(parents=True)
    (mirror.default_directory() / "terraform.local").symlink_to(tmp_path / "elsewhere")
    before = tree(tmp_path)
    gcefleet("install")
    gcefleet("uninstall")
    assert tree(tmp_path) == before


@pytest.mark.parametrize(("text", "said"), [("{", "is damaged"), ("[]", "is damaged"), ('{"version": 2}', "newer")])
def test_a_list_that_cannot_be_read_is_kept_and_named(tmp_path, text, said):
    gcefleet("install")
    Receipt.path().write_text(text)
    before = tree(tmp_path)
    assert said in gcefleet("install")
    assert said in gcefleet("uninstall", code=1)
    assert tree(tmp_path) == before


def test_an_empty_dir_is_refused():
    assert "it is empty" in gcefleet("uninstall", "--dir", "", code=2)
