"""Follows a page of the docs as its reader would: in one shell, with a home folder of its own."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support import tools

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
END = "@@ exit status "
PATIENCE_SECONDS = 120


def section(page, heading):
    return page.split(f"\n## {heading}\n")[1].partition("\n## ")[0]


def steps(page):
    """Each block as commands, with the output that the page shows after it. HCL is saved as main.tf."""
    blocks = BLOCK.findall(page)
    for (language, code), (following, shown) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if language == "hcl":
            yield f"cat > main.tf <<'END_OF_FILE'\n{code}END_OF_FILE\n", ""
        elif language == "sh" and "pip install" not in code:  # That needs a registry; other tests cover installing.
            yield code, shown if following == "text" else ""


def missing(shown, output):
    """The first of the shown lines that the output lacks, in order. Wrapping and Terraform's frames do not count."""
    rest = _plain(output)
    for piece in re.split(r"\n|\.\.\.", shown):
        if (at := rest.find(_plain(piece))) < 0:
            return piece
        rest = rest[at + len(_plain(piece)) :]
    return None


def _plain(text):
    text = text.replace("█", "#").replace("░", ".")  # As `gcefleet status` draws its bar in a pipe.
    return " ".join(re.sub(r"\x1b\[[0-9;]*m|[╷│╵]", "", text).split())


class Reader:
    def __init__(self, shell):
        self._shell = shell
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self._port = str(free.getsockname()[1])

    def follow(self, page):
        for commands, shown in steps(page):
            failed, output = self._type(commands)
            deadline = time.monotonic() + PATIENCE_SECONDS
            while commands == "gcefleet status\n" and missing(shown, output) and time.monotonic() < deadline:
                failed, output = self._type(commands)  # An apply in the background has yet to get there.
            assert missing(shown, output) is None, f"{commands}\n{output}"
            assert failed == ("Error:" in shown), f"{commands}\n{output}"

    def _type(self, commands):
        self._shell.stdin.write(f"failed=0\n{{\n{commands.replace('8787', self._port)}}} </dev/null\n")
        self._shell.stdin.write(f"printf '\\n{END}%s\\n' $failed\n")
        self._shell.stdin.flush()
        output = ""
        for line in self._shell.stdout:
            if line.startswith(END):
                return line != f"{END}0\n", output
            output += line
        raise AssertionError(f"The shell ended:\n{output}")


@contextmanager
def reader(cli, home, folder):
    (home / "bin").mkdir()
    (home / "bin/terraform").symlink_to(tools.cli(cli))
    path = os.pathsep.join([str(home / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"HOME": str(home), "PATH": path}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["bash"], cwd=folder, env=env, encoding="utf-8", start_new_session=True, **pipes) as shell:
        try:
            shell.stdin.write("trap 'failed=1' ERR\n")
            yield Reader(shell)
        finally:
            os.killpg(shell.pid, signal.SIGKILL)  # With whatever it left in the background.
