"""Numbers as people write them."""

import re
from collections.abc import Callable, Iterable, Sequence

_SPREADSHEET_ERRORS = {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_BLANKS = {"", "-", "--", "–", "—", "?", ".", "\\n"}
MISSING = (
    {"na", "n/a", "n.a.", "nan", "-nan", "null", "<na>", "nat"} | _BLANKS | _SPREADSHEET_ERRORS
)
# These are missing among numbers or dates, but could be meant among words.
MISSING_NUMBERS = MISSING | {"none", "missing", "nil", "nd", "n.d.", "n/d", "unknown", "tbd", "---"}

MARKS = (".", ",")

_TRUTHS = {"true": 1.0, "false": 0.0}
_SPACES = " '\u00a0\u202f\u2009\u2019"
_THOUSANDS = {".": "," + _SPACES, ",": "." + _SPACES}
_CURRENCY = r"(?:\s?[$€£¥₹]\s?)?"
_NUMBER = {
    mark: re.compile(
        rf"(?P<bracket>\()?(?P<sign>[-+−–]?){_CURRENCY}(?P<late_sign>-?)"
        rf"(?P<digits>(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{between}][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
        rf"(?:[eEdD](?P<power>[-+−]?[0-9]{{1,3}}))?(?P<last_sign>-?){_CURRENCY}(?P<percent>\s?%)?(?(bracket)\))"
    )
    for mark, between in _THOUSANDS.items()
}
_TO_PLAIN = {
    mark: str.maketrans({mark: ".", **dict.fromkeys(between)})
    for mark, between in _THOUSANDS.items()
}
_NARROWED = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # From full-width characters.
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


def to_number(text: str, mark: str) -> float | None:
    """Read stripped text with a decimal mark. As in a spreadsheet, 5% is 0.05 and (5) is −5."""
    if not (
        found := _NUMBER[mark].fullmatch(text if text.isascii() else text.translate(_NARROWED))
    ):
        return float(text) if _INFINITY.fullmatch(text) else _TRUTHS.get(text.lower())
    power = int((found["power"] or "0").replace("−", "-")) - 2 * bool(found["percent"])
    is_negative = any(found.group("bracket", "late_sign", "last_sign")) or found["sign"] not in "+"
    return float(f"{'-' * bool(is_negative)}{found['digits'].translate(_TO_PLAIN[mark])}e{power}")


def is_number(text: str) -> bool:
    return to_number(text, ".") is not None or to_number(text, ",") is not None


def only_way(
    texts: Iterable[str], read: Callable[[str, str], float | None], ways: Sequence[str]
) -> str | None:
    """The way without which some text couldn't be read, if there is just one. 1,250 shows none."""
    needed: set[str] = set()
    for text in texts:
        possible = [way for way in ways if read(text, way) is not None]
        needed.update(possible if len(possible) == 1 else ())
    return needed.pop() if len(needed) == 1 else None
