"""Runs the `main` of the module in its arguments, and reports its own usage for each line of input."""

import importlib
import os
import resource
import signal
import sys
import threading
import time
from pathlib import Path


def peak_bytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux would count the parent's size at the fork in ru_maxrss.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def report() -> None:
    # Unbuffered, since a thread that holds the lock of sys.stdin would abort the interpreter's exit.
    while os.read(0, 1):
        print(time.process_time(), peak_bytes(), flush=True)
    os.kill(os.getpid(), signal.SIGTERM)  # The benchmark is over, or dead.


threading.Thread(target=report, daemon=True).start()
importlib.import_module(sys.argv.pop(1)).main()
