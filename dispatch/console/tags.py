"""Tags and filters that every template has without `{% load %}`."""

import re
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django import template
from django.template.loader import render_to_string
from django.utils.html import escape, format_html
from django.utils.safestring import mark_safe
from django.utils.translation import gettext_lazy as _

from dispatch.console import words
from dispatch.rules.values import split_skill
from dispatch.store import clock

register = template.Library()
register.filter("word", words.word)
register.filter("tone", words.tone)
NOTHING = "–"
_AGO = (
    (86_400, _("%dd ago"), _("in %dd")),
    (3600, _("%dh ago"), _("in %dh")),
    (60, _("%dm ago"), _("in %dm")),
    (1, _("%ds ago"), _("in %ds")),
)
_DURATIONS = (86_400_000, _("%s d")), (3_600_000, _("%s h")), (60_000, _("%s min")), (1000, _("%s s")), (1, _("%s ms"))


@register.simple_tag
def badge(code: str | None, label: str = "", tone: str | None = None) -> str:
    if not code:
        return ""
    tone = words.tone(code) if tone is None else tone
    return format_html('<span class="badge {}">{}</span>', tone, label or words.word(code))


@register.filter
def ago(moment: datetime | None) -> str:
    """The script keeps it current, and shows the exact local time on hover."""
    if not moment:
        return NOTHING
    seconds = (clock.now() - moment).total_seconds()
    size, past, future = next((unit for unit in _AGO if abs(seconds) >= unit[0]), _AGO[-1])
    text = (future if seconds <= -1 else past) % (abs(seconds) // size)
    return format_html('<time datetime="{}" data-ago>{}</time>', moment.isoformat(), text)


@register.filter
def duration(value: float | timedelta | None) -> str:
    """A number counts milliseconds."""
    if value is None or value == "":
        return NOTHING
    ms = value.total_seconds() * 1000 if isinstance(value, timedelta) else value
    size, unit = next((unit for unit in _DURATIONS if ms >= unit[0]), _DURATIONS[-1])
    return unit % number(ms / size)


@register.filter
def number(value: float | None) -> str:
    if value is None or value == "":
        return NOTHING
    return f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 3):.2g}"


@register.filter
def percent(share: float | None) -> str:
    if share is None or share == "":
        return NOTHING
    # One failure in ten thousand must not read as none.
    share = min(max(share, 0.001), 0.999) if 0 < share < 1 else share
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


@register.filter
def pretty_json(value: Any) -> str:
    """Text is taken as JSON and only indented, so numbers and key order stay as they were sent."""
    try:
        return msgspec.json.format(value if isinstance(value, str) else msgspec.json.encode(value).decode())
    except msgspec.DecodeError:
        return str(value)


@register.simple_tag
def json_block(value: Any) -> str:
    return format_html('<pre class="code" tabindex="0">{}</pre>', pretty_json(value))


@register.simple_tag
def meter(share: float | None, tone: str = "") -> str:
    """SVG, because the Content-Security-Policy forbids a `style` attribute."""
    width = f"{100 * min(max(share or 0, 0), 1):.1f}%"
    return format_html('<svg class="meter {}" aria-hidden="true"><rect width="{}" height="100%"/></svg>', tone, width)


@register.filter
def compact_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


@register.filter
def tenths(value: float) -> str:
    return f"{value:z.1f}"


@register.filter
def skill_name(skill: str) -> str:
    return split_skill(skill)[0]


@register.simple_block_tag
def command(content: str) -> str:
    """A shell command with a button that copies it. Its variables are escaped already."""
    return render_to_string("components/command.html", {"text": mark_safe(content.strip())})


@register.filter
def with_code(text: str) -> str:
    """Shows what stands between backticks as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def abridged(name: str, most: int = 32) -> str:
    """Cut in the middle, because long names tend to differ at their end."""
    if len(name) <= most:
        return name
    return format_html('<span title="{}">{}…{}</span>', name, name[: most // 2 - 1], name[-(most // 2) :])
