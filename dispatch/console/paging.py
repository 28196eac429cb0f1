from collections.abc import Iterable

from django.http import HttpRequest

PAGE_SIZE = 50


def page_of(request: HttpRequest, names: Iterable[str]) -> tuple[list[str], str | None]:
    """The names that match `?q=` and follow `?cursor=`, in order, and the next page's cursor."""
    text, cursor = request.GET.get("q", "").strip().casefold(), request.GET.get("cursor", "")
    rest = sorted(name for name in names if name > cursor and text in name.casefold())
    return rest[:PAGE_SIZE], rest[PAGE_SIZE - 1] if len(rest) > PAGE_SIZE else None
