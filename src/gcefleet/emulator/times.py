"""Moments that clients name, as milliseconds since the epoch."""

from datetime import UTC, datetime

from gcefleet.emulator.rules.basics import Fields

_LAST = int(datetime(9000, 1, 1, tzinfo=UTC).timestamp() * 1000)  # The clock may have to run on from any of them.


def millis_of(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp() * 1000)


def text_of(millis: int) -> str:
    moment = datetime.fromtimestamp(millis / 1000, UTC)
    return moment.isoformat(timespec="milliseconds" if millis % 1000 else "seconds").replace("+00:00", "Z")


def read_moment(owner: Fields, field: str) -> int:
    try:
        moment = datetime.fromisoformat(owner.need(field))
    except ValueError:
        moment = None
    millis = int(moment.timestamp() * 1000) if moment and moment.tzinfo else _LAST
    owner.refuse(field, millis >= _LAST, "Must be an RFC 3339 timestamp before the year 9000.")
    return millis


def settle_end(owner: Fields, field: str, duration: str, start: int) -> None:
    """Turn a duration from `start` into the moment in `field`, which is all that the service keeps."""
    if seconds := owner.seconds(duration):
        owner.refuse(field, owner.get(field), f"It cannot be combined with {duration}.")
        owner.refuse(duration, not 0 < seconds * 1000 < _LAST - start, "It is out of range.")
        owner.document[field] = text_of(start + int(seconds * 1000))
    owner.document.pop(duration, None)
    if owner.get(field):
        owner.refuse(field, read_moment(owner, field) <= start, f"Must be later than {text_of(start)}.")
