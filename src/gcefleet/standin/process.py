"""Starting a program in our place or as our child, so that signals and exit codes work as they would without us."""

import os
import queue
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import NoReturn

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


def python(module: str, *arguments: object) -> list[str]:
    """-P keeps modules in the current folder from being imported. The archive's -I also shuts PYTHON* out."""
    return [sys.executable, "-I" if sys.flags.isolated else "-P", "-m", module, *map(str, arguments)]


def exec_line(command: list[str]) -> str:
    return f'exec {shlex.join(command)} "$@"'


def write_script(path: Path, *lines: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]), "utf-8", "surrogateescape")
    path.chmod(0o700)


def become(command: list[str], environment: dict[str, str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, which the program would inherit.
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], command, environment)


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


def run_through(command: list[str], environment: dict[str, str]) -> int:
    """Supervises a command, after which signals are ours again."""
    handlers = {each: signal.getsignal(each) for each in _PASSED_ON}
    try:
        with closing(Witness()) as witness:
            return supervise(command, environment, witness)
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)


def end_as(status: int) -> NoReturn:
    """A shell stops its script only if the command died of the interrupt, so an exit code would not do."""
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler.
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    raise SystemExit(status if status >= 0 else 128 - status)
