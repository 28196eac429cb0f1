"""Filters that live in the URL."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.http import HttpRequest

from dispatch.console.forms import cleaned
from dispatch.rules.values import in_utc

_MOMENT_INPUT = forms.DateTimeInput({"type": "datetime-local", "step": 1}, "%Y-%m-%dT%H:%M:%S")


def text_filter(label: Any, choices: Iterable[tuple[str, Any]] = ()) -> forms.CharField:
    """Not stripped, because an id may end in a space."""
    widget = forms.Select(choices=choices) if choices else forms.TextInput
    return forms.CharField(label=label, widget=widget, required=False, max_length=200, strip=False)


def time_filter(label: Any) -> forms.DateTimeField:
    return forms.DateTimeField(label=label, widget=_MOMENT_INPUT, required=False)


class Filters(forms.Form):
    cursor = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 2, widget=forms.HiddenInput)


class Filtered:
    """What a request filters by. Show it with `components/filters.html`."""

    def __init__(self, request: HttpRequest, kind: type[Filters]) -> None:
        values = cleaned(kind(request.GET))
        self.cursor: int | None = values.pop("cursor")
        self.given = {name: value for name, value in values.items() if value}
        self.given |= {name: in_utc(values[name], name) for name in ("since", "until") if values.get(name)}
        self.form = kind(initial=self.given)
        query = request.GET.copy()
        query.pop("cursor", None)
        self.query = query.urlencode()
        # Put a value after `by[name]` to filter by it too. `{% querystring %}` in every cell would be slow.
        self.by = {}
        for name in values:
            others = query.copy()
            others.pop(name, None)
            self.by[name] = f"?{others.urlencode()}{'&' if others else ''}{name}="
