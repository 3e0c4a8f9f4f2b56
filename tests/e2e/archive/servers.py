"""HTTPS on loopback: in front of the emulator, and as a mirror or a registry made of static files."""

import functools
import json
import select
import shutil
import socket
import socketserver
import subprocess
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler
from urllib.parse import urlsplit

from dev.dist.release import STEM
from gcefleet import SOURCE, __version__
from gcefleet.commands.install.mirror import platforms
from tests.support.serving import on_loopback


@contextmanager
def tls_in_front_of(endpoint, tls):
    plain = urlsplit(endpoint)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.do_handshake()
            with socket.create_connection((plain.hostname, plain.port)) as behind:
                others = {self.request: behind, behind: self.request}
                while data := (ready := select.select(list(others), [], [])[0][0]).recv(1 << 16):
                    others[ready].sendall(data)

    with on_loopback(Relay, tls) as address:
        yield f"https://{address}{plain.path}"


class _Files(SimpleHTTPRequestHandler):
    def guess_type(self, path):
        return "application/octet-stream" if STEM in path else "application/json"

    def log_message(self, *_):
        pass


def serving_files(folder, tls):
    return on_loopback(functools.partial(_Files, directory=folder), tls)


def _write(file, document):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(document))


def packed_mirror(folder, archive):
    (folder / SOURCE).mkdir(parents=True, exist_ok=True)
    shutil.copy(archive, folder / SOURCE)
    return folder


def network_mirror(folder, archive):
    packed_mirror(folder, archive)
    _write(folder / SOURCE / "index.json", {"versions": {__version__: {}}})
    _write(folder / SOURCE / f"{__version__}.json", {"archives": {platforms()[0]: {"url": archive.name}}})
    return folder


def registry(folder, release, key):
    """Serves the files in `release` as acme/gcefleet."""
    shutil.copytree(release, folder / "files")
    system, architecture = platforms()[0].split("_")
    platform, name = {"os": system, "arch": architecture}, f"{STEM}_{platforms()[0]}.zip"
    protocols = json.loads((release / f"{STEM}_manifest.json").read_text())["metadata"]["protocol_versions"]
    sums = dict(line.split()[::-1] for line in (release / f"{STEM}_SHA256SUMS").read_text().splitlines())
    public = subprocess.check_output(["gpg", "--armor", "--export", key], text=True)
    download = {
        "protocols": protocols,
        "filename": name,
        "download_url": f"/files/{name}",
        "shasums_url": f"/files/{STEM}_SHA256SUMS",
        "shasums_signature_url": f"/files/{STEM}_SHA256SUMS.sig",
        "shasum": sums[name],
        "signing_keys": {"gpg_public_keys": [{"ascii_armor": public}]},
    }
    version = {"version": __version__, "protocols": protocols, "platforms": [platform]}
    _write(folder / ".well-known/terraform.json", {"providers.v1": "/providers/"})
    _write(folder / "providers/acme/gcefleet/versions", {"versions": [version]})
    _write(folder / f"providers/acme/gcefleet/{__version__}/download/{system}/{architecture}", download | platform)
    return folder
