"""The loop of the small servers that tests set up."""

import threading
from contextlib import contextmanager
from socketserver import ThreadingTCPServer


@contextmanager
def on_loopback(handler, tls=None, /, **shared):
    """Gives HOST:PORT. Handlers find what is `shared` on their server."""
    with ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(shared)
        server.daemon_threads, server.handle_error = True, lambda *_: None  # Some clients refuse the certificate.
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
