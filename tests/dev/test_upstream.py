"""`make upstream`, on made-up releases."""

import io
import json
import subprocess
import tarfile
import zipfile

import pytest

from dev.upstream import releases
from dev.upstream.__main__ import main

STRING = {"type": "string", "optional": True}


def schema_file(tmp_path, block, kind="instance", providers=("google",), section="resource_schemas", encoding="utf-8"):
    types = {section: {f"google_compute_{kind}": {"block": block}, "google_other": {"block": block}}}
    held = {f"registry.terraform.io/hashicorp/{name}": types for name in providers}
    text = json.dumps({"format_version": "1.0", "provider_schemas": held}, indent=1)
    (tmp_path / "schema.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    return tmp_path / "schema.json"


def blocks(name, attributes, **more):
    return {"block_types": {name: {"nesting_mode": "list", "block": {"attributes": attributes}, **more}}}


@pytest.fixture
def run(capsys):
    def run(*files, status=0):
        assert main([str(file) for file in files]) == status
        printed = capsys.readouterr()
        return [line.strip() for line in (printed.err if status else printed.out).splitlines()]

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_each_provider_in_a_file_is_compared(tmp_path, run, encoding):
    block = {"attributes": {"name": STRING, "novelty": STRING, "tags": STRING, "hostname": STRING}}
    lines = run(schema_file(tmp_path, block, providers=("google", "google-beta", "aws"), encoding=encoding))
    gaps = ["google_compute_instance", "+ novelty", "~ tags: string, and ours is set(string)"]
    gaps += ["~ name: optional, and ours is required"]
    listed = [line for line in lines if line.startswith(("==", "+", "~", "google"))]
    assert listed == ["== google ==", *gaps, "== google-beta ==", *gaps]


def test_a_release_that_has_nothing_new(tmp_path, run):
    assert run(schema_file(tmp_path, {"attributes": {"hostname": STRING}})) == ["== google ==", "", "We lack nothing."]


@pytest.mark.parametrize(
    ("kind", "block", "expected"),
    [
        (
            "instance",
            {"attributes": {"post_key_revocation_action_type": STRING | {"computed": True}}},
            ['post_key_revocation_action_type = Enum("", ("NOOP", "SHUTDOWN"), mode="server", beta=True)'],
        ),
        (
            "instance",
            {"attributes": {"novelty": STRING | {"sensitive": True}}},
            ['novelty = Str("", api=None, sensitive=True)  # The API has no such name here.'],
        ),
        (
            "instance",
            {"attributes": {"ports": {"type": ["list", "number"], "optional": True}}},
            ["# ports: no kind of field holds a list(number)."],
        ),
        (
            "instance_template",
            blocks("scheduling", {"location_hint": STRING}),
            ["# For TemplateScheduling:", 'location_hint = Str("")'],
        ),
        (
            "instance_template",
            blocks("shielded_vm_config", {"enable_vtpm": {"type": "bool", "required": True}}, max_items=1),
            [
                "class ShieldedVmConfig(Block):",
                'enable_vtpm = Bool("", mode="required")',
                "",
                'shielded_vm_config = One(ShieldedVmConfig, "", api="properties.shieldedVmConfig", beta=True)',
            ],
        ),
        (
            "network",
            blocks("peering", {"peer_mtu": {"type": "number", "computed": True}}),
            ['peer_mtu = Int("", mode="output")', "", 'peering = Many(Peering, "", api="peerings")'],
        ),
    ],
)
def test_drafts(tmp_path, run, kind, block, expected):
    assert run(schema_file(tmp_path, block, kind))[-len(expected) :] == expected


def test_a_data_source_that_shows_a_resource_needs_no_draft(tmp_path, run):
    lines = run(schema_file(tmp_path, {"attributes": {"novelty": STRING}}, section="data_source_schemas"))
    assert lines[2:] == ["data.google_compute_instance", "+ novelty", "", "# It borrows the fields of the resource."]


MODULE = """\
class NetworkPeeringOutputReference extends cdktn.ComplexObject {
    // peer_mtu - computed: true, optional: false, required: false
    get peerMtu() {
        return this.getNumberAttribute('peer_mtu');
    }
}
class Network extends cdktn.TerraformResource {
    // name - computed: false, optional: false, required: true
    _name;
    get name() {
        return this.getStringAttribute('name');
    }
    // subnetworks - computed: true, optional: true, required: false
    get subnetworks() {
        return cdktn.Fn.tolist(this.getListAttribute('subnetworks'));
    }
    // peering - computed: false, optional: true, required: false
    _peering = new NetworkPeeringList(this, "peering", true);
    get peering() {
        return this._peering;
    }
}
"""


def wheel(path, folder="compute-network", module=MODULE):
    about = {"cdktn": {"provider": {"name": "registry.terraform.io/hashicorp/google", "version": "99.0.0"}}}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in {f"lib/{folder}/index.js": module, "package.json": json.dumps(about)}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    with zipfile.ZipFile(path, "w") as outer:
        outer.writestr("bindings/_jsii/provider.jsii.tgz", packed.getvalue())
    return path


@pytest.mark.parametrize("folder", ["compute-network", "google-compute-network"])
def test_a_wheel(tmp_path, run, folder):
    lines = run(wheel(tmp_path / "a.whl", folder))
    assert lines[0] == "== google 99.0.0 =="
    assert [line for line in lines if line.startswith(("+", "~"))] == [
        "+ peering",
        "+ peering.peer_mtu",
        "+ subnetworks",
    ]
    assert {'peering = SetOf(Peering, "", api="peerings")', 'subnetworks = StrSet("", mode="server")'} < set(lines)


def test_by_default_only_wheels_are_downloaded(monkeypatch, run):
    def pip(command, **options):
        assert {"--only-binary=:all:", "--no-deps", "cdktn-provider-google-beta"} < set(command)
        wheel(command[command.index("--dest") + 1] / "a.whl")
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(releases.subprocess, "run", pip)
    assert "+ peering" in run()


def test_a_failed_download_gives_the_words_of_pip(monkeypatch, run):
    failed = subprocess.CompletedProcess([], 1, b"", b"No route")
    monkeypatch.setattr(releases.subprocess, "run", lambda *command, **options: failed)
    assert run(status=2)[-1] == "No route"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", None, "cannot be read"),
        ("a.json", b"", "is empty"),
        ("a.json", b"\xff\x00{", "is not JSON"),
        ("a.json", b"[1]", "is not a schema"),
        ("a.json", b'{"terraform_version": "1.11.0"}', "a plan or a state"),
        ("a.json", b'{"provider_schemas": {"x/hashicorp/aws": {}}}', "neither hashicorp/google nor"),
        ("a.json", b'{"provider_schemas": {"x/hashicorp/google": 1}}', "is not a schema"),
        ("a.whl", b"text", "is damaged"),
    ],
)
def test_bad_input(tmp_path, run, name, content, words):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    (line,) = run(tmp_path / name, status=2)
    assert line.startswith(f"Error: {tmp_path / name} ")
    assert words in line


def test_a_wheel_that_cannot_be_understood_does_not_pass_for_nothing_new(tmp_path, run):
    assert "cannot read" in run(wheel(tmp_path / "a.whl", module="export default {}"), status=2)[0]
    assert "is not a wheel of" in run(wheel(tmp_path / "a.whl", folder="s3-bucket"), status=2)[0]
