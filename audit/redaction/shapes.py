"""Secrets and personal data that are known by their look.

Every pattern takes linear time: a repeat is bounded, or cannot start again inside the run that it has just read.
Word boundaries are spelt out in ASCII, because `\\b` sees none between a Chinese character and a digit.
"""

import re

from audit.redaction.names import HIDDEN

IDENTIFIER = re.compile(
    r"[0-9a-fA-F]{32}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
)

_SECRET = re.compile(
    r"""
      -----BEGIN[A-Z ]{0,30}PRIVATE\ KEY (?s:.*?) (?:-----END[A-Z ]{0,40}-----|\Z)
    | (?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))
      (?: (?:rk|whsec|sk|gh[pousr]|github_pat|hf|npm)_[\w+/=-]{16,}
        | (?:sk|xox[a-z]|xapp|glpat)-[\w-]{16,}
        | A[KS]IA[A-Z0-9]{16} | AIza[\w-]{30,}
        | eyJ[\w-]{10,}[\w.=-]*
      )
    | (?<=[Bb]earer\ ) (?![a-z]{1,15}(?![\w~+/=-])) [\w.~+/=-]+
    | (?<=Basic\ ) (?![A-Z]?[a-z]+\b|[A-Z]+\b) [A-Za-z0-9+/]{8,}=*
    | (?<=://)  # user and password: a port is no password, and the @ may have been cut off
      (?: [^\s/:@"'\[]*+ : (?!\d{1,5}(?![\w@])) (?: (?:(?!://)[^\s"'])+(?=@) | [^\s@/"']++\Z )
        | [^\s/?\#"'<>]+(?=@) )
    | (?: (?<=hooks\.slack\.com/services/) | (?<=/api/webhooks/) | (?<=/bot/v2/hook/) | (?<=telegram\.org/bot) )
      [\w/:-]+
    | (?<=[?&]key=) [\w%.-]+
    """,
    re.VERBOSE | re.ASCII,
)

_EMAIL = re.compile(
    r"""(?: [A-Za-z0-9._+-]{1,64}+ | [^\W\x00-\x7f]{1,8}+ ) (?:@|%40)
        [A-Za-z0-9-]{1,63}+ (?:\.[A-Za-z0-9-]{1,63}){0,6} \.[A-Za-z]{2,24}""",
    re.VERBOSE,
)

_NUMBER = re.compile(
    r"""
      (?<![0-9A-Za-z])
      (?P<kept> [0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
              | (?=\d{0,63}[a-fA-F])(?:[0-9a-fA-F]{24,}+|[0-9a-f]{16})(?![0-9A-Za-z]) )
    | (?<!\d)(?<!\d\.)
      (?: (?P<id> [1-8]\d{5}[ -]?(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[ -]?\d{3}[\dXx]
                | \d{3}-\d\d-\d{4} | \d{3}\ \d\d\ \d{4} )
        | (?P<card> (?:[3-6]\d|2[2-7])\d\d(?:[ -]\d{4}){3}(?:[ -]?\d{3})? | 3\d{3}[ -]\d{6}[ -]\d{4,5}
                  | 62\d{14}(?:\d{3})? )
        | (?P<phone> (?:(?:\+|00)?86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}
                   | \+[1-9](?:[ .()-]{0,2}\d){7,14}
                   | (?:1[ .-])?(?:\(\d{3}\)\ ?|\d{3}[ .-])\d{3}[.-]\d{4}
                   | [2-9]\d\d\ [2-9]\d\d\ \d{4}
                   | (?:\(0\d{2,3}\)\ ?|0\d{2,3}[ -])\d{3,4}[ -]?\d{4} )
        | (?P<digits> (?:[3-6]\d|2[2-7])\d{11,17} )
      ) (?!\d|\.0{0,20}[1-9]\d{0,20}+(?![ -]?\d))
    """,
    re.VERBOSE | re.ASCII,
)
_MANY_DIGITS = re.compile(r"[0-9][0-9 ().-]{7}")


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def _label(match: re.Match[str]) -> str:
    if match.lastgroup == "digits":
        return "[card]" if _passes_luhn(match[0]) else match[0]
    return match[0] if match.lastgroup == "kept" else f"[{match.lastgroup}]"


def mask_numbers(text: str) -> str:
    """Phone, card and national id numbers. Digits inside UUIDs and hex ids are left alone."""
    return _NUMBER.sub(_label, text) if _MANY_DIGITS.search(text) else text


def mask_shapes(text: str) -> str:
    text = _SECRET.sub(HIDDEN, text)
    if "@" in text or "%40" in text:
        text = _EMAIL.sub("[email]", text)
    return mask_numbers(text)
