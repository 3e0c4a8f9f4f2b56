"""Runs the command so that it gets each signal once, and has its folder removed whatever happens to us."""

import os
import queue
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


class Witness:
    """A process in our group that counts its signals. Make it before any thread starts.

    The command shares the group, so that prompts, pipes and Ctrl-Z work. It therefore has a signal to the group
    already, and Terraform takes a second one as the order to quit without saving. The witness tells that kind from a
    signal to us alone.
    """

    def __init__(self) -> None:
        self._line, theirs = socket.socketpair()
        self._explained: Counter[int] = Counter()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
        self._pid = os.fork()
        if not self._pid:
            self._line.close()
            _count_signals(theirs)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        theirs.close()

    def also_got(self, number: int) -> bool:
        time.sleep(0.02)  # A supervisor may signal the members of a group one by one.
        with suppress(OSError):
            self._line.sendall(bytes([number]))
            if int.from_bytes(self._line.recv(4)) > self._explained[number]:
                self._explained[number] += 1
                return True
        return False

    def close(self) -> None:
        self._line.close()
        with suppress(ChildProcessError):
            os.waitpid(self._pid, 0)


def _count_signals(line: socket.socket) -> NoReturn:
    try:
        seen: Counter[int] = Counter()
        for each in _PASSED_ON:
            signal.signal(each, lambda number, _: seen.update([number]))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _PASSED_ON)
        while asked := line.recv(1):
            line.sendall(seen[asked[0]].to_bytes(4))
    finally:
        os._exit(0)


@contextmanager
def private_folder() -> Iterator[Path]:
    """It may hold a copy of the user's tokens. Should we be killed, a janitor removes it once the command has ended."""
    folder = Path(tempfile.mkdtemp(prefix="gcefleet-run-")).resolve()
    watched, held = os.pipe()
    os.set_inheritable(held, True)
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _; command -p rm -rf -- "$0"', folder],
        stdin=watched,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.close(watched)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        janitor.kill()
        janitor.wait()
        os.close(held)


def supervise(command: list[str], environment: dict[str, str], witness: Witness) -> int:
    """The command's exit code, or minus the signal that ended it."""
    events: queue.SimpleQueue[int] = queue.SimpleQueue()
    for each in _PASSED_ON:
        if signal.getsignal(each) != signal.SIG_IGN:  # As under nohup, which the command is to inherit.
            signal.signal(each, lambda number, _: events.put(number))
    child = subprocess.Popen(command, env=environment, close_fds=False)  # Open files serve make and <(...).

    def wait() -> None:
        child.wait()
        events.put(0)

    threading.Thread(target=wait, daemon=True).start()
    while True:
        with suppress(queue.Empty):
            # Python runs handlers only in this thread, which a signal to another one does not wake.
            if not (number := events.get(timeout=0.2)):
                return child.returncode
            if not witness.also_got(number):
                child.send_signal(number)


def end_as(status: int) -> NoReturn:
    """A shell stops its script only if the command died of the interrupt, so an exit code would not do."""
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler.
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    raise SystemExit(status if status >= 0 else 128 - status)
