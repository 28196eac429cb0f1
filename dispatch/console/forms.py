import re
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting
from django.http import QueryDict

from dispatch.rules.problems import Problem
from dispatch.rules.values import convert


class Renderer(TemplatesSetting):
    """`{{ form }}` and `{{ field.as_field_group }}` come out in the console's style."""

    form_template_name = "components/form.html"
    field_template_name = "components/field.html"


class LinesField(forms.CharField):
    """A list, typed with commas or line breaks between its items. An item that holds one stands in quotes."""

    _ITEM = re.compile(r'"((?:[^"]|"")+)"|([^,，\s](?:[^,，\n]*[^,，\s])?)')

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(self._quoted, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [plain or quoted.replace('""', '"') for quoted, plain in self._ITEM.findall(super().clean(value))]

    def _quoted(self, item: str) -> str:
        return '"' + item.replace('"', '""') + '"' if re.search(r'[,，"]|^\s|\s$', item) else item


def cleaned(form: forms.Form) -> dict[str, Any]:
    """The form's values, or a `Problem` that names the first bad field."""
    for name, errors in form.errors.items():
        label = f"{form[name].label}: " if name in form.fields else ""
        raise Problem("invalid_request", f"{label}{errors[0]}")
    return form.cleaned_data


def revision_in(form: QueryDict) -> int:
    """The revision that the person was looking at; saving fails if somebody has made a later one."""
    revision: int = convert({"revision": form.get("revision")}, dict[str, int], strict=False)["revision"]
    return revision
