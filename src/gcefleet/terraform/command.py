"""What a plugin can tell about the Terraform command that started it."""

import os
import shlex
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

# The options of plan and apply that may have their value in the next word.
_WITH_VALUE = frozenset(
    "backup exclude exclude-file generate-config-out lock-timeout out parallelism replace state state-out "  # noqa: SIM905
    "target target-file var var-file".split()
)
_TRUE = ("1", "t", "T", "true", "TRUE", "True")


@dataclass(frozen=True)
class Command:
    id: str = field(default_factory=lambda: uuid.uuid4().hex)  # The same in each of its plugin processes.
    program: str = ""
    name: str = ""
    options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    operands: Sequence[str] = ()
    started: float = field(default_factory=time.time)

    def value(self, option: str, default: str = "") -> str:
        return self.options.get(option, [default])[-1]

    @property
    def refreshes(self) -> bool:
        return self.value("refresh", "true") in _TRUE

    @property
    def destroys(self) -> bool:
        """A destroy begins with an ordinary plan, only to refresh, and tells a provider nothing of that.

        An operand is a saved plan, which may hold anything, or the value of an option that we do not know.
        """
        asked = self.name in ("plan", "apply") and self.value("destroy") in _TRUE and not self.operands
        return asked or self.name == "destroy"


@cache
def command_of(pid: int) -> Command:
    import psutil

    try:
        process = psutil.Process(pid)
        started, words = process.create_time(), parse(process.cmdline()[1:], os.environ)
        return Command(f"{pid}-{started}", process.exe(), *words, started)
    except (psutil.Error, ValueError):
        return Command()


def parse(arguments: Sequence[str], environment: Mapping[str, str]) -> tuple[str, dict[str, list[str]], list[str]]:
    """The subcommand, its options and its operands. Terraform puts what the environment adds before what is typed."""
    at = next((index for index, each in enumerate(arguments) if not each.startswith("-")), None)
    if at is None:
        return "", {}, []
    name = arguments[at]
    added = (shlex.split(environment.get(variable, "")) for variable in (f"TF_CLI_ARGS_{name}", "TF_CLI_ARGS"))
    words = iter([*(word for each in added for word in each), *arguments[at + 1 :]])
    options: dict[str, list[str]] = {}
    for word in words:
        if word == "--" or not word.startswith("-"):
            return name, options, [word, *words]
        option, has_value, value = word.lstrip("-").partition("=")
        if not has_value:
            value = next(words, "") if option in _WITH_VALUE else "true"
        options.setdefault(option, []).append(value)
    return name, options, []
