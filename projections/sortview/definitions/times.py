"""Reading times. An *instant* is UTC text to the nanosecond at a fixed width, so it sorts as it reads.

A spelling is read only where its offset is certain. The machine's zone and zone database play no part,
or two workers could disagree about a key.
"""

import re
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import ROUND_FLOOR, Decimal
from functools import lru_cache
from typing import NamedTuple

from sortview.values import WIDE, Value, number

PERIODS = {"year": 4, "month": 7, "day": 10, "hour": 13}
"""How many characters of an instant name each."""

TYPICAL_SECONDS = {"year": 365 * 86400, "month": 30 * 86400, "day": 86400, "hour": 3600}

_FIRST, _LAST = "0001-01-01T00:00:00.000000000", "9999-12-31T23:59:59.999999999"
_EPOCH = datetime(1970, 1, 1)
_USUAL = re.compile(r"(\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):\d\d:\d\d)(\.\d{1,9})?(?:Z|\+00:00)?", re.ASCII)
_EPOCH_TEXT = re.compile(r"-?\d{9,}(\.\d+)?", re.ASCII)  # Eight digits are an ISO date.
_RUN_TOGETHER = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])[0-5]\d([0-5]\d(\d{3})?)?)?", re.ASCII
)
_FRACTION = re.compile(r"[.,](\d+)", re.ASCII)
_PERIOD = re.compile(r"\d{4}(-\d\d(-\d\d(T\d\d)?)?)?", re.ASCII)
_UTC_NAMES = ("UTC", "GMT", "UT", "Z", "ETC/UTC")
# Java and JavaScript add [Europe/Oslo]; Go and Ruby add a name, and Go a monotonic reading too.
_NAMED_ISO = re.compile(
    r"(?P<time>\d[\d:.,T -]*?\d) ?(?P<offset>Z|[+-]\d\d(:?\d\d){0,2})?"
    r"(\[(?P<region>[^]]+)](\[[^]]+])*| (?P<name>[A-Z][A-Z0-9/_+-]*|[+-]\d+)( M=[+-][\d.]+)?)",
    re.ASCII,
)
_WORDY_ZONE = re.compile(r" (?:(?:UTC|GMT)?([+-]\d\d):?(\d\d)(?: \(.*\)| [A-Z]{3,5}$)?|(?:UTC|GMT|UT|Z)\b)")
_WORDY = re.compile(  # RFC 2822, RFC 850, asctime and JavaScript, once the zone is taken out.
    r"((MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?(\d\d? [A-Z]{3} \d{4} {T}|\d\d-[A-Z]{3}-\d\d(\d\d)? {T}"
    r"|[A-Z]{3} +\d\d? ({T} \d{4}|\d{4} {T}))".replace("{T}", r"\d\d?:\d\d(:\d\d)?"),
    re.ASCII,
)
_LONGEST = 120


class Period(NamedTuple):
    """Both ends are inclusive. `last` only bounds: it may be the 31st of February."""

    first: str
    last: str


def instant(value: Value, pattern: str | None = None) -> str | None:
    """None if the value cannot be read as a time. `pattern`, as for strptime, is tried first."""
    text = value.get("S") or value.get("N")
    if not text or len(text) > _LONGEST:
        return None
    if pattern:
        try:
            moment = datetime.strptime(text, pattern)
            return _spell(moment, f"{moment.microsecond:06}")
        except (ValueError, OverflowError):
            pass
    try:
        if usual := _USUAL.fullmatch(text):  # It is an instant already, but for its width.
            datetime.fromisoformat(usual[1])
            return usual[1] + (usual[2] or ".").ljust(10, "0")
        if "N" in value or _EPOCH_TEXT.fullmatch(text):
            return _from_epoch(text)
        return _from_text(text.upper())
    except (ValueError, OverflowError):
        return None


def _spell(moment: datetime, fraction: str) -> str:
    if moment.tzinfo not in (None, UTC):
        moment = moment.astimezone(UTC)
    return f"{moment.isoformat()[:19]}.{fraction[:9]:0<9}"


def _from_epoch(text: str) -> str | None:
    # 20260301090000 is a valid epoch too, in the year 2612. Only a `format` can say which is meant.
    if _RUN_TOGETHER.fullmatch(text) or (exact := number(text)) is None:
        return None
    amount = Decimal(exact)
    size = amount.copy_abs()
    digits = 0 if size > 10**17 else 3 if size > 10**14 else 6 if size > 10**11 else 9
    seconds, nanos = divmod(int(amount.scaleb(digits, WIDE).to_integral_value(ROUND_FLOOR)), 10**9)
    return _spell(_EPOCH + timedelta(seconds=seconds), f"{nanos:09}")


def _from_text(text: str) -> str | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        if not (named := _NAMED_ISO.fullmatch(text)):
            return _from_words(text)
        if not named["offset"] and (named["region"] or named["name"]) not in _UTC_NAMES:
            return None
        moment = datetime.fromisoformat(text := named["time"] + (named["offset"] or ""))
    # datetime stops at microseconds, so the fraction is taken from the text.
    fraction = _FRACTION.search(text)
    return _spell(moment, fraction[1] if fraction else "")


def _from_words(text: str) -> str | None:
    from email.utils import parsedate_to_datetime

    # The library's parser ignores words that it does not know, such as PM or IST, so it gets none.
    offset = timedelta()
    if zone := _WORDY_ZONE.search(text):
        text = text[: zone.start()] + text[zone.end() :]
        if zone[1]:
            offset = timedelta(hours=int(zone[1]), minutes=int(zone[1][0] + zone[2]))
    if not _WORDY.fullmatch(text):
        return None
    return _spell(parsedate_to_datetime(f"{text} GMT").replace(tzinfo=timezone(offset)), "")


def check_pattern(pattern: str) -> str:
    """Raises ValueError for a strptime pattern that reads no time, or reads one differently by machine."""
    directives = set(re.findall("%.", pattern))
    if local := directives & {"%Z", "%c", "%x", "%X"}:
        raise ValueError(f"uses {min(local)}, which depends on the machine; spell the fields out, and use %z")
    if not directives & {"%Y", "%y", "%G"}:
        raise ValueError('has no year; write it as for strptime, such as "%d/%m/%Y %H:%M"')
    try:
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(pattern), pattern)
    except (ValueError, re.error) as error:
        raise ValueError(f"is not a pattern for strptime ({error}); correct it") from None
    return pattern


@lru_cache(maxsize=256)
def epoch_seconds(moment: str) -> Decimal:
    whole = (datetime.fromisoformat(moment[:19]) - _EPOCH) // timedelta(seconds=1)
    return WIDE.add(whole, Decimal(moment[19:]))


def period(given: object) -> Period | None:
    """The whole UTC year, month, day or hour that a `date`, or text such as "2027-01", names."""
    text = given.isoformat() if type(given) is date else given
    if not isinstance(text, str) or not _PERIOD.fullmatch(text):
        return None
    whole = period_of(text)
    return whole if instant({"S": whole.first}) else None


def period_of(start: str) -> Period:
    """The instants that begin with this text."""
    return Period(start + _FIRST[len(start) :], start + _LAST[len(start) :])


def readable(moment: str) -> str:
    """An instant as people write it: 2027-01-31T09:00:00Z."""
    return moment.rstrip("0").rstrip(".") + "Z"
