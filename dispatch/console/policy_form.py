"""A form for the fields of `Policy` or `Settings`. It holds what an admin set; an empty field inherits."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _
from msgspec import inspect

from dispatch.console.forms import LinesField, cleaned
from dispatch.console.policy_help import Groups
from dispatch.console.tags import pretty_json


class DocumentField(forms.CharField):
    """Shows the inherited JSON too, since one edits a schema rather than typing it anew."""

    widget = forms.Textarea({"rows": 8, "spellcheck": "false"})

    def prepare_value(self, value: Any) -> str:
        return pretty_json(value) if value else ""

    def clean(self, value: Any) -> Any:
        try:
            return json.loads(text) if (text := super().clean(value)) else None
        except (ValueError, RecursionError) as error:
            raise forms.ValidationError(_("This is not valid JSON: %s") % error) from None


class PolicyForm(forms.Form):
    def __init__(
        self, groups: Groups, effective: msgspec.Struct, overrides: dict[str, Any], data: QueryDict | None = None
    ) -> None:
        super().__init__(data, use_required_attribute=False)
        self._groups, self._overrides, self._effective = groups, overrides, msgspec.to_builtins(effective)
        kinds = dict(_kinds(inspect.type_info(type(effective))))
        for name, help_text in (entry for _title, entries in groups for entry in entries.items()):
            own, value = _at(overrides, name), _at(self._effective, name)
            field = self.fields[name] = _field(kinds[name], _shown(value) if own is None else _("default"))
            field.label, field.help_text, field.required = name, help_text, False
            self.initial[name] = (value or None) if isinstance(field, DocumentField) else own

    def groups(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [(title, [self[name] for name in entries]) for title, entries in self._groups]

    def changes(self) -> dict[str, Any]:
        """Only what was edited, with None for what was emptied."""
        typed = {name: None if value in ("", []) else value for name, value in cleaned(self).items()}
        edited = {
            name.partition(".")[0]
            for name, value in typed.items()
            if value != self.initial[name] and (value is not None or self.initial[name] not in ("", []))
        }
        return {name: typed[name] if name in typed else _nested(typed, name) for name in sorted(edited)}


def _kinds(struct: Any, prefix: str = "") -> Iterator[tuple[str, inspect.Type]]:
    for field in struct.fields:
        kind = field.type
        if isinstance(kind, inspect.UnionType):
            kind = next(option for option in kind.types if not isinstance(option, inspect.NoneType))
        if isinstance(kind, inspect.StructType):
            yield from _kinds(kind, f"{field.name}.")
        else:
            yield prefix + field.name, kind


def _at(values: dict[str, Any], name: str) -> Any:
    outer, _dot, inner = name.partition(".")
    return (values.get(outer) or {}).get(inner) if inner else values.get(outer)


def _nested(typed: dict[str, Any], outer: str) -> dict[str, Any] | None:
    own = {name: value for name, value in typed.items() if name.startswith(f"{outer}.") and value is not None}
    return {name.partition(".")[2]: value for name, value in own.items()} or None


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value).removesuffix(".0")


def _field(kind: inspect.Type, inherited: str) -> forms.Field:
    if isinstance(kind, inspect.DictType):
        return DocumentField()
    if isinstance(kind, inspect.BoolType | inspect.LiteralType):
        options = {_shown(option): option for option in getattr(kind, "values", (True, False))}
        choices = [("", f"({inherited})"), *((str(option), text) for text, option in options.items())]
        coerce = {str(option): option for option in options.values()}.get
        return forms.TypedChoiceField(choices=choices, coerce=coerce, empty_value=None)
    fields = {inspect.IntType: forms.IntegerField, inspect.FloatType: forms.FloatField, inspect.ListType: LinesField}
    field: forms.Field = fields.get(type(kind), forms.CharField)()
    field.widget.attrs["placeholder"] = inherited
    return field
