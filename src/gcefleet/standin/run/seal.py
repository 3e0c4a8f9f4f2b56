"""An environment in which Google's clients find no credentials, no metadata server and no way out."""

import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_GOOGLES = ("GOOGLE_", "GCLOUD_", "CLOUDSDK_", "GCE_")
_KEPT = ("_PROJECT", "_REGION", "_ZONE", "_PYTHON")
_REFUSAL = b"gcefleet run has sealed this command off: it reaches nothing but the local Compute Engine API"


@contextmanager
def sealed(environment: dict[str, str], run_folder: Path) -> Iterator[None]:
    for name in list(environment):
        is_proxy = name.lower() in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "grpc_proxy", "no_grpc_proxy")
        if is_proxy or (name.startswith(_GOOGLES) and not name.endswith(_KEPT)):
            del environment[name]
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Refuse) as server:
        server.daemon_threads = True
        address = f"127.0.0.1:{server.server_address[1]}"
        proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), f"http://{address}")
        proxies["no_proxy"] = "127.0.0.1,localhost,::1"
        environment |= proxies | {name.upper(): value for name, value in proxies.items()}
        environment |= dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_IP", "GCE_METADATA_ROOT"), address)
        environment |= {
            "GCEFLEET_SEALED": "1",
            "GOOGLE_OAUTH_ACCESS_TOKEN": "sealed",
            # A file that is named and missing ends the search, which would go on to the home folder.
            "GOOGLE_APPLICATION_CREDENTIALS": str(run_folder / "gcefleet-run-hides-credentials"),
            "NO_GCE_CHECK": "true",
            "CLOUDSDK_CONFIG": str(run_folder / "gcloud"),
            "CLOUDSDK_AUTH_ACCESS_TOKEN": "sealed",
            "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
            "CHECKPOINT_DISABLE": "1",
        }
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class _Refuse(socketserver.StreamRequestHandler):
    """A 403 ends a call at once, where a closed port would be retried. Go shows only a tunnel's status line."""

    def handle(self) -> None:
        with suppress(OSError):
            while self.rfile.readline(65536).strip():
                pass
            head = b"HTTP/1.1 403 %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n" % (_REFUSAL, len(_REFUSAL))
            self.wfile.write(head + _REFUSAL)
