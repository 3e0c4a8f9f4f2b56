"""The plugin's log. Terraform copies stderr to its own log, and takes each line's level from the brackets."""

import logging
import os

_QUIET_LEVELS = {"": logging.WARNING, "OFF": logging.WARNING, "ERROR": logging.ERROR, "WARN": logging.WARNING}


def set_up() -> None:
    logging.addLevelName(logging.WARNING, "WARN")
    handler = logging.StreamHandler()
    handler.setFormatter(_EveryLine("%(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler])
    # Ours alone: at this level, libraries log tokens.
    logging.getLogger("gcefleet").setLevel(wanted_level())


def wanted_level() -> int:
    """Terraform takes JSON, and any word that it does not know, for TRACE."""
    word = (os.environ.get("TF_LOG_PROVIDER") or os.environ.get("TF_LOG", "")).upper()
    return logging.INFO if word == "INFO" else _QUIET_LEVELS.get(word, logging.DEBUG)


class _EveryLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(f"[{record.levelname}] {line}" for line in super().format(record).splitlines())
