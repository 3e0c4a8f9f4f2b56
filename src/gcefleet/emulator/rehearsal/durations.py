"""Lengths of time, as people write them."""

import re
from datetime import timedelta
from typing import Self

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(ms|s|m|h|d) ?")
_WHOLE = re.compile(f"(?:{_PART.pattern}){{1,5}}")
_MAX_DAYS = 3650


class Duration:
    def __init__(self, seconds: float) -> None:
        self.millis = round(seconds * 1000)
        self.seconds = self.millis / 1000

    @classmethod
    def read(cls, value: object) -> Self:
        seconds: float
        if isinstance(value, timedelta):
            seconds = value.total_seconds()
        elif isinstance(value, int | float) and not isinstance(value, bool):
            seconds = value
        elif isinstance(value, str) and _WHOLE.fullmatch(value):
            seconds = sum(float(amount) * _UNITS[unit] for amount, unit in _PART.findall(value))
        else:
            raise ValueError(f'expected seconds, or text such as "50ms", "90s", "1h30m" or "2d", got {value!r:.60}')
        if not 0 <= seconds <= _MAX_DAYS * _UNITS["d"]:
            raise ValueError(f"must be between 0 and {_MAX_DAYS} days")
        return cls(seconds)
