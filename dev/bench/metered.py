"""Runs the `main` of the module in its arguments, and reports its own usage for each line of input."""

import importlib
import os
import resource
import signal
import sys
import threading
import time


def report() -> None:
    # Unbuffered, since a thread that holds the lock of sys.stdin would abort the interpreter's exit.
    while os.read(0, 1):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(time.process_time(), peak * (1 if sys.platform == "darwin" else 1024), flush=True)
    os.kill(os.getpid(), signal.SIGTERM)  # The benchmark is over, or dead.


threading.Thread(target=report, daemon=True).start()
importlib.import_module(sys.argv.pop(1)).main()
