"""Cuts tests off from the user's account and settings, and from every host but this one."""

import os
import socketserver
from contextlib import contextmanager

import pytest

from tests.support.serving import on_loopback

USERS_OWN = ("GOOGLE_", "GCLOUD_", "CLOUDSDK_", "GCE_", "TF_", "TOFU_", "OPENTOFU_", "TERRAFORM_", "USER_PROJECT_")


@contextmanager
def isolated(folder):
    """Changes the environment, which the programs that tests start inherit."""
    (folder / "empty.tfrc").touch()
    with on_loopback(_Refuse) as address, pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(USERS_OWN) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        settings = {
            "HTTP_PROXY": f"http://{address}",
            "HTTPS_PROXY": f"http://{address}",
            "NO_PROXY": "127.0.0.1,localhost,::1",
            "NO_GCE_CHECK": "true",
            "GCE_METADATA_HOST": address,
            "GCE_METADATA_IP": address,
            "CLOUDSDK_CONFIG": folder / "gcloud",
            "XDG_CACHE_HOME": folder / "cache",
            "XDG_DATA_HOME": folder / "data",
            "CHECKPOINT_DISABLE": "1",
            "TF_CLI_CONFIG_FILE": folder / "empty.tfrc",
        }
        for name, value in settings.items():
            patch.setenv(name, str(value))
        yield


class _Refuse(socketserver.StreamRequestHandler):
    """A 403 ends a look-up at once, where Google's clients would keep retrying a closed port."""

    def handle(self):
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
