"""Which field names hold something that must be hidden, whatever the value looks like."""

import re
from functools import lru_cache

HIDDEN = "[redacted]"
LONGEST_NAME = 200

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_SENSITIVE = re.compile(
    r"""
      pass_?(?:word|wd|phrase|code) | secret(?!ar) | credential | authorization | cookie
    | (?:api|access|private|signing|encryption|app|auth|license|master|subscription)_?key(?!_?(?:id|name|prefix|word))
    | token$ | (?:access|api|auth|refresh)_?tokens$
    | (?<![a-z])
      (?: pwd | pass | pin | otp | auth | jwt | bearer | sig | signature | sessionid | cvv | cvc
        | (?:tele|cell_?|mobile_?)?phone | mobile | tel | fax | msisdn | e_?mail
        | ssn | social_?security | passport | national_?id | tax_?id | id_?card | id_?(?:number|no) | iban
        | (?:credit|debit|bank)_?card | card_?(?:number|num|no)
      ) s? (?:_?(?:number|num|no|address|code))? s? _?\d*$
    | (?:密码|密碼|口令|密钥|秘钥|令牌|验证码|身份证|证件号|护照|手机|电话|邮箱|银行卡|卡号) (?:号码?|地址)?$
    """,
    re.VERBOSE,
)


def _words(name: str) -> str:
    return _WORD_BREAK.sub("_", name).lower().strip("_")


@lru_cache(maxsize=4096)
def _is_sensitive(name: str, fields: tuple[str, ...]) -> bool:
    words = _words(name)
    return bool(_SENSITIVE.search(words)) or any(words == _words(field) for field in fields)


def is_sensitive(name: str, fields: tuple[str, ...]) -> bool:
    """`apiKey`, `API-Key` and `api_key` are one name, both in the built-in list and in `fields`."""
    return _is_sensitive(name[-LONGEST_NAME:], fields)
