"""What Terraform starts as the plugin. It hands its surroundings to the resident process, and waits for that launch.

It runs as a script, and imports only what is built into Python, so that it starts in a few milliseconds.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys

SOCKET = "resident"
SIZE_BYTES = 4
_PARENT_CHECK_SECONDS = 0.1


def main(folder: str, arguments: list[str]) -> int:
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)  # Terraform calls Stop, and waits for what was made so far.
    terraform = os.getppid()
    request = marshal.dumps((terraform, os.getcwd(), arguments, dict(os.environ)))
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
    os.chdir(folder)
    line = _socket.socket(_socket.AF_UNIX)
    line.connect(SOCKET)
    line.sendmsg([len(request).to_bytes(SIZE_BYTES)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    line.sendall(request)
    line.settimeout(_PARENT_CHECK_SECONDS)
    while os.getppid() == terraform:
        try:
            return (line.recv(1) or b"\1")[0]
        except TimeoutError:
            continue
    return 1


if __name__ == "__main__":
    try:
        os._exit(main(sys.argv[1], sys.argv[2:]))
    except OSError as failure:
        print(f"The process that `gcefleet run` started for this command has ended: {failure.strerror}.")
        sys.exit(1)
