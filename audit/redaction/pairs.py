"""Hides the value in `name: value` and `name=value`, as JSON (whole, cut or escaped), headers and URLs write them."""

import re

from audit.redaction.names import HIDDEN, is_sensitive

_NAME = re.compile(
    r"""(?:\\[nrt]|(?<![\w-]))
        (?P<name> (?<=["'])[\w .-]{1,64}+(?=[\\"']) | [\w-]++(?i:\ key)? )
        (?P<quote> \\{0,7}["'] )? [ \t]*+ (?:=>|[:=：]) \s*+""",
    re.VERBOSE,
)
_OPENING_QUOTE = re.compile(r"""(\\{0,7}["'])""")
_BRACKET_OR_STRING = re.compile(r"""[\[\]{}]|\\.|"(?:[^"\\]|\\.)*+"?""", re.DOTALL)
_JSON_SCALAR = re.compile(r"[^\s,}\]]*")
_WORD = re.compile(r"""(?:(?i:bearer|basic|digest|token) +)?(?:[^\s&",;，。；]|[,;](?=\w))*""")
_LINE = re.compile(r"""[^\r\n"]*""")
_HARMLESS = {"", "null", "true", "false", "None", "True", "False"}


def _end_of_string(text: str, start: int, quote: str) -> int:
    # Each level of JSON inside JSON doubles the backslashes, so a quote closes only at its own level.
    level = len(quote)
    end = text.find(quote[-1], start)
    while end >= 0:
        backslashes = end - start - len(text[start:end].rstrip("\\"))
        if backslashes % (2 * level) == level - 1:
            return end - level + 1
        start = end + 1
        end = text.find(quote[-1], start)
    return len(text)


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for token in _BRACKET_OR_STRING.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return token.end()
    return len(text)


def _value_span(text: str, pair: re.Match[str]) -> tuple[int, int]:
    """A value that never closes runs to the end of the text."""
    start = pair.end()
    if quote := _OPENING_QUOTE.match(text, start):
        return quote.end(), _end_of_string(text, quote.end(), quote[0])
    if text.startswith(("{", "["), start):
        return start, _end_of_brackets(text, start)
    bare = _JSON_SCALAR if pair["quote"] else _LINE if "cookie" in pair["name"].lower() else _WORD
    value = bare.match(text, start)
    return start, value.end() if value and value[0] not in _HARMLESS else start


def mask_pairs(text: str, fields: tuple[str, ...]) -> str:
    kept, copied, position = [], 0, 0
    while pair := _NAME.search(text, position):
        position = pair.end()
        if is_sensitive(pair["name"], fields):
            start, position = _value_span(text, pair)
            if start < position:
                kept += [text[copied:start], HIDDEN]
                copied = position
    return "".join(kept) + text[copied:]
