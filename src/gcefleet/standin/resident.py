"""One process for each command, which imports the relay once. Every launch of the plugin is a fork of it.

Terraform launches a plugin three or four times for each provider block. Each launch is still a process of its own, with
its own settings, certificate and official binary, and lasts no longer than the client that Terraform started.
"""

import gc
import marshal
import os
import select
import signal
import socket
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from gcefleet.standin import client

_CHECK_SECONDS = 0.5
# In the order in which a plan needs them. A launch waits only for the import under way, and does the rest itself.
_MODULES = (
    "gcefleet.standin.relay",
    "cryptography.x509",
    "psutil",
    "gcefleet.compute.groups.bulk",  # The schema has it in every command.
    "gcefleet.client.transport",
    "gcefleet.compute.rules.preview",
    "gcefleet.compute.instances.instance",
    "gcefleet.compute.disks.disk",
)


def start(folder: Path) -> int:
    """Returns its process id. Only this user can enter `folder`, and no thread may be running."""
    watched, held = os.pipe()
    os.set_inheritable(held, True)
    with socket.socket(socket.AF_UNIX) as listener:
        with chdir(folder):  # A socket's path may have only 104 bytes.
            listener.bind(client.SOCKET)
        listener.listen()
        if not (pid := os.fork()):
            try:
                os.close(held)
                _serve(listener, watched, folder)
            finally:
                os._exit(0)
    os.close(watched)
    return pid


@contextmanager
def running(folder: Path) -> Iterator[None]:
    pid = start(folder)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def launcher(folder: Path) -> list[str]:
    """The command that launches the plugin, less the plugin's arguments."""
    return [sys.executable, "-I", "-S", client.__file__, str(folder)]


def _serve(listener: socket.socket, watched: int, folder: Path) -> None:
    """Until the command ends. The pipe says so at once, unless a provisioner's daemon has inherited it."""
    gc.disable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Nobody waits for the launches.
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    modules = list(_MODULES)
    while folder.exists():
        if modules:
            with suppress(Exception):  # The launch meets the same failure, and has someone to tell.
                import_module(modules.pop(0))
        ready = select.select([listener.fileno(), watched], [], [], 0 if modules else _CHECK_SECONDS)[0]
        if watched in ready:
            return
        if ready:
            with listener.accept()[0] as line:
                if not os.fork():
                    listener.close()
                    _launch(line)


def _launch(line: socket.socket) -> NoReturn:
    code = 1
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        size, streams, *_ = socket.recv_fds(line, client.SIZE_BYTES, 3)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        terraform, folder, arguments, environment = marshal.loads(line.makefile("rb").read(int.from_bytes(size)))
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        from gcefleet.standin.__main__ import main

        code = main(arguments, terraform, lambda: bool(select.select([line], [], [], 0)[0]))
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stderr.flush()
            line.sendall(bytes([code]))
        os._exit(code)
