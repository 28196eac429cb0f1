"""Masking of free text, which may be or hold JSON."""

import re
import unicodedata
from collections.abc import Iterable

from audit.redaction.pairs import mask_pairs
from audit.redaction.shapes import IDENTIFIER, mask_shapes

# A pattern either recognises its target from the first characters, or the whole target is shorter than this.
_LOOKAHEAD = 256

# Every rule needs one of these, so most text is passed after one scan.
_WORTH_A_LOOK = re.compile(
    r"""[@:=：＠%_\\/\-AJ\ 0-9０-９]
        (?: (?<=[0-9０-９])[0-9０-９\ ().-]{7} | (?<=[@:=：＠%_\\/]) | (?<=[a-z-]-)
          | (?<=A)(?:[KS]IA|Iza) | (?<=eyJ) | (?<=earer\ |Basic\ ) )""",
    re.VERBOSE,
)
# Spellings that would hide a name or a number from the rules: JSON's \uXXXX, and full-width digits.
_DISGUISED = re.compile(r"\\u(0040|002[bB]|(?!00|202|[dD][89a-fA-F])[0-9a-fA-F]{4})|[０-９＠]")


def _plain(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else unicodedata.normalize("NFKC", match[0])


def storable(text: str) -> str:
    """Spells out NUL and lone surrogates, which Postgres refuses."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\u0000")


def scrub(text: str, fields: tuple[str, ...]) -> str:
    if IDENTIFIER.fullmatch(text) or not _WORTH_A_LOOK.search(text):
        return text
    return mask_pairs(mask_shapes(_DISGUISED.sub(_plain, text)), fields)


def scrub_start(text: str, limit: int, fields: tuple[str, ...]) -> str:
    """Masks no more of a long text than its first `limit` characters need. The result may still be longer."""
    if len(text) <= limit + _LOOKAHEAD:
        return scrub(text, fields)
    # The cut may leave half a secret that no rule knows, so the end of the window is never shown.
    return scrub(text[: limit + _LOOKAHEAD], fields)[:-_LOOKAHEAD] + "…"


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - 1, 0)] + "…"


def mask(text: str, limit: int | None = None, fields: Iterable[str] = ()) -> str:
    """`text` without secrets or personal data, storable in Postgres, and at most `limit` characters long."""
    if limit is None:
        return storable(scrub(text, tuple(fields)))
    return shorten(storable(scrub_start(text, limit, tuple(fields))), limit)
