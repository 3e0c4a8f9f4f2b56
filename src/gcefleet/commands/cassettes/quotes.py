"""Finds secrets in the API's messages, which may quote one whole, in part or cut short, long after it was sent."""

import json
import re
from os.path import commonprefix

from gcefleet.client.redaction import HIDDEN, SHORTEST_UNQUOTED, without_refused_value

PLACEHOLDER = r"gcefleet\+hidden\+secret\+\d{19}A="  # Also 32 bytes in base64, so it passes for an encryption key.

_TELLING = 12  # So many characters of a line are no coincidence.
_WORD = re.compile(r"[\w+/.~-]{12,}")
_QUOTED = re.compile(r"""(?<=')[^']+(?=')|(?<=")[^"]+(?=")""")
# Providers read the links in a message.
_KEPT = re.compile(rf"({PLACEHOLDER}|projects/[\w.:-]+/(?:global|(?:zones|regions)/[\w-]+)/\w+/[a-z0-9-]+)")


class Quotes:
    def __init__(self) -> None:
        self.public: set[str] = set()  # Names, which the cassette shows anyway.
        self._whole: dict[str, str] = {}
        self._parts: set[str] = set()

    def remember(self, secret: str, stand_in: str = HIDDEN) -> None:
        if secret and secret not in self._whole:
            self._whole[secret] = stand_in
            words = (word for word in _WORD.findall(secret) if not word.islower() or any(map(str.isdigit, word)))
            forms = (json.dumps(secret)[1:-1], *map(str.strip, secret.splitlines()), *words)
            self._parts.update(each for each in forms if len(each) >= SHORTEST_UNQUOTED)

    def hide(self, message: str) -> str:
        pieces = _KEPT.split(without_refused_value(message))
        pieces[::2] = map(self._hide_whole, pieces[::2])
        pieces = _KEPT.split("".join(pieces))
        pieces[::2] = map(self._hide_parts, pieces[::2])
        return "".join(pieces)

    def _hide_whole(self, text: str) -> str:
        """By its placeholder, so that a replay can put it back."""
        found = sorted((each for each in self._whole if each in text and each not in self.public), key=len)
        forms = (
            re.escape(each) if len(each) >= SHORTEST_UNQUOTED else rf"""(?<=['"]){re.escape(each)}(?=['"])"""
            for each in reversed(found)
        )
        return re.sub("|".join(forms), lambda quote: self._whole[quote[0]], text) if found else text

    def _hide_parts(self, text: str) -> str:
        text = _QUOTED.sub(lambda quote: HIDDEN if self._is_excerpt(quote[0].strip(".…")) else quote[0], text)
        begun = (each for each in self._parts if each[:_TELLING] in text)
        for part in sorted(begun, key=lambda each: (-len(each), each)):
            starts = [found.start() for found in re.finditer(re.escape(part[:_TELLING]), text)]
            for start in reversed(starts):
                quote = commonprefix([part, text[start:]])  # noqa: RUF071 (It is text, not a path.)
                if quote not in self.public:
                    text = text[:start] + HIDDEN + text[start + len(quote) :]
        return text

    def _is_excerpt(self, quote: str) -> bool:
        is_telling = len(quote) >= SHORTEST_UNQUOTED and quote not in self.public
        return is_telling and any(quote in secret for secret in self._whole)
