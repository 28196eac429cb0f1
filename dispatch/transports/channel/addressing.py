"""Apprise URLs, and their recipients."""

import logging
import re

from apprise import Apprise, AppriseAsset, NotifyBase
from apprise.plugins import url_to_dict

from dispatch.rules.problems import Problem

_ASSET = AppriseAsset(async_mode=False, http_redirects=False)
_ASSET.app_id = _ASSET.app_desc = "Agent-Reach"
_WEBHOOKS = ("json", "jsons", "form", "forms", "xml", "xmls")
_MENTIONS_ONLY = ("dingtalk",)  # its "targets" are mentioned in a message that the whole group reads
logging.getLogger("apprise").disabled = True  # it quotes URLs and recipients


def service_name(url: str) -> str:
    if (plugin := _instantiate(url)) is None:
        raise Problem("invalid_request", "`url` is not a usable Apprise URL, such as mailtos://user:password@host.")
    return str(plugin.service_name)


def addressed(url: str, target: str | None, named: bool = False) -> NotifyBase | None:
    """The service, set to reach `target` or else the URL's own recipients. None: it has no such address.

    The target never becomes part of the URL's text, so it can change nothing but the recipient. A service with a
    fixed audience gets a message that is meant for one person only if the caller `named` it.
    """
    if (plugin := _instantiate(url)) is None:
        return None
    recipients = plugin.template_tokens.get("targets")
    if target is None:
        return None if recipients and recipients.get("required") and not getattr(plugin, "targets", True) else plugin
    if (scheme := url.partition(":")[0].lower()) in _MENTIONS_ONLY and not named:
        return None
    if scheme in _WEBHOOKS:
        plugin.payload_extras["target"] = target  # type: ignore[attr-defined]
        return plugin
    if recipients is None:
        return plugin if named else None
    if (plugin := _instantiate(url, targets=[target])) is None:
        return None
    # A service drops an address that it cannot use, and some then turn to a default recipient.
    if hasattr(plugin, "targets"):
        return plugin if _letters(target) and _letters(target) in _letters(str(plugin.targets)) else None
    blank = _instantiate(url, targets=[])
    return plugin if blank is None or blank.url() != plugin.url() else None


def _instantiate(url: str, **changes: list[str]) -> NotifyBase | None:
    try:
        parts = url_to_dict(url)
    except (ValueError, TypeError, AttributeError):
        return None
    # Apprise's own retry would repeat a message that timed out, and `optional` would hide a failure.
    return Apprise.instantiate(parts | changes | {"retry": 0, "optional": False}, _ASSET) if parts else None


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text).casefold()
