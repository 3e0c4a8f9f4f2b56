"""A call of Terraform or OpenTofu: what it is to do, and where."""

import os
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from gcefleet.terraform import UnreadableError
from gcefleet.terraform.directory import WorkingDirectory

CLIS = ("terraform", "tofu")
_GROUPS = ("state", "workspace", "env", "providers")  # Their subcommands have two words.
_ALIASES = {"state ls": "state list", "state move": "state mv", "state remove": "state rm"}  # OpenTofu's.
# The options of plan and apply that may have their value in the next word.
_WITH_VALUE = frozenset(
    "backup exclude exclude-file generate-config-out invoke lock-timeout out parallelism replace state "  # noqa: SIM905
    "state-out target target-file var var-file".split()
)
_TRUE = ("1", "t", "T", "true", "TRUE", "True")


@dataclass(frozen=True)
class Command:
    name: str = ""
    options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    operands: Sequence[str] = ()
    head: Sequence[str] = ()  # What was typed, up to and with the name.
    tail: Sequence[str] = ()  # The rest of what was typed.
    directory: WorkingDirectory = field(default_factory=WorkingDirectory)
    id: str = field(default_factory=lambda: os.urandom(16).hex())  # The same in each of its plugin processes.
    program: str = ""
    started: float = field(default_factory=time.time)
    given: Sequence[tuple[str, Sequence[str]]] = ()  # Each option after the name, in order, with its words.

    def has(self, *options: str) -> bool:
        return any(option in self.options for option in options)

    def value(self, option: str, default: str = "") -> str:
        return self.options.get(option, [default])[-1]

    def is_on(self, option: str) -> bool:
        return self.value(option) in _TRUE

    def words(self, *options: str) -> list[str]:
        return [word for option, words in self.given if option in options for word in words]

    def early_variables(self) -> list[str]:
        """OpenTofu may need them in any call, to decrypt state or to find modules. Terraform takes none."""
        return self.words("var", "var-file") if self.is_tofu else []

    @property
    def is_tofu(self) -> bool:
        return "tofu" in Path(self.program).name

    @property
    def refreshes(self) -> bool:
        return self.value("refresh", "true") in _TRUE

    @property
    def only_refreshes(self) -> bool:
        return self.name == "refresh" or self.is_on("refresh-only")

    @property
    def destroys(self) -> bool:
        """A destroy begins with an ordinary plan, only to refresh, and tells a provider nothing of that.

        An operand is a saved plan, which may hold anything, or the value of an option that we do not know.
        """
        asked = self.name in ("plan", "apply") and self.is_on("destroy") and not self.operands
        return asked or self.name == "destroy"

    @property
    def plan_file(self) -> Path | None:
        """What may be the saved plan that it applies."""
        return self.directory.path / self.operands[-1] if self.name == "apply" and self.operands else None

    @property
    def input_file(self) -> Path | None:
        """The saved plan, or the state file, that it applies or shows."""
        if self.name not in ("show", "graph"):
            return self.plan_file
        given = self.operands[-1] if self.operands else self.value("plan")
        return self.directory.path / given if given else None


def parse(arguments: Sequence[str], environment: Mapping[str, str], program: str = "") -> Command:
    start = next((index for index, each in enumerate(arguments) if each[:1] not in ("-", "")), len(arguments))
    words = arguments[start : start + 2]
    if words and (words[0] not in _GROUPS or words[-1].startswith("-")):
        words = words[:1]
    name, head, tail = " ".join(words), arguments[: start + len(words)], arguments[start + len(words) :]
    # Terraform puts what the environment adds before what is typed, and the last value wins.
    added = [word for each in (arguments_variable(name), "TF_CLI_ARGS") for word in _split(each, environment)]
    (options, operands, given), leading = _options([*added, *tail]), _options(arguments[:start])[0]
    directory = WorkingDirectory(Path(*leading.get("chdir", [])[-1:]).resolve(), environment)
    return Command(
        _ALIASES.get(name, name), leading | options, operands, head, tail, directory, program=program, given=given
    )


@cache
def command_of(pid: int) -> Command:
    """For a plugin, which starts in the folder that -chdir named. It has no name if the process cannot be read."""
    import psutil

    try:
        process = psutil.Process(pid)
        started, command = process.create_time(), parse(process.cmdline()[1:], os.environ)
        return replace(
            command, directory=WorkingDirectory(), id=f"{pid}-{started}", program=process.exe(), started=started
        )
    except (psutil.Error, UnreadableError):
        return Command()


def is_cli(name: str) -> bool:
    """Also with a version, as in terraform_1.11.4, but not terraform-docs."""
    return name.rstrip("0123456789.").removesuffix("v").rstrip("-_") in CLIS


def arguments_variable(name: str) -> str:
    return "TF_CLI_ARGS_" + name.replace(" ", "_").replace("-", "_")


def _options(arguments: Sequence[str]) -> tuple[dict[str, list[str]], list[str], list[tuple[str, list[str]]]]:
    """Terraform stops at the first operand. This goes on, since that may be the value of an option that we lack."""
    options: dict[str, list[str]] = {}
    operands, given, words = [], [], iter(arguments)
    for word in words:
        if word in ("-", "--") or not word.startswith("-"):
            operands.append(word)
            continue
        option, has_value, value = word.lstrip("-").partition("=")
        if not has_value:
            value = next(words, "") if option in _WITH_VALUE else "true"
        options.setdefault(option, []).append(value)
        given.append((option, [word] if has_value or option not in _WITH_VALUE else [word, value]))
        if "--" in operands:
            operands.append(word)
    return options, operands, given


def _split(variable: str, environment: Mapping[str, str]) -> list[str]:
    try:
        return shlex.split(environment.get(variable, ""))
    except ValueError as failure:
        raise UnreadableError(f"Cannot read {variable}: {failure}.") from None
