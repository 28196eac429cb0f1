from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from dispatch.console.sharing import shared
from dispatch.models import TaskState

_QUEUE_CAP = 999


class Section(NamedTuple):
    path: str
    title: Any
    key: str  # pressed after `g`
    icon: str  # an SVG path on a 16-unit grid
    admin_only: bool = False


SECTIONS = (
    Section("/", _("Overview"), "o", "M1.5 8.5h3l2-5 3 9 2-4h3"),
    Section("/queue/", _("Operator queue"), "q", "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14"),
    Section("/alerts/", _("Alerts"), "l", "M4 11V7a4 4 0 018 0v4l1.5 1h-11zM7 14.5h2"),
    Section("/tasks/", _("Tasks"), "t", "M2 4h1M6 4h8M2 8h1M6 8h8M2 12h1M6 12h8"),
    Section("/agents/", _("Agents"), "a", "M3 5.5h10V13H3zM8 5.5v-3M6 8.5v1.5M10 8.5v1.5"),
    Section("/routing/", _("Routing"), "r", "M1.5 8H6l3-4.5h5.5M6 8l3 4.5h5.5M6 8h8.5"),
    Section("/capabilities/", _("Capabilities"), "c", "M8 1.5l5.5 3v7L8 14.5l-5.5-3v-7zM2.5 4.5L8 8l5.5-3.5M8 8v6"),
    Section("/access/", _("Access"), "k", "M3.5 7h9v7h-9zM5.5 7V4.5a2.5 2.5 0 015 0V7", admin_only=True),
    Section("/audit/", _("Audit"), "u", "M3.5 1.5h6l3 3v10h-9zM6 8h4M6 11h4"),
    Section("/system/", _("System"), "s", "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75h1M4.5 11.25h1"),
)


def queue_size() -> str:
    count = shared("queue size", TaskState.objects.filter(status="manual").values("pk")[: _QUEUE_CAP + 1].count)
    return f"{_QUEUE_CAP}+" if count > _QUEUE_CAP else str(count or "")


def navigation(request: HttpRequest) -> dict[str, Any]:
    """The context processor. Templates call `queue_size` only if they show it."""
    first = request.path.split("/")[1]
    here = {"": "/", "traces": "/tasks/", "channels": "/alerts/"}.get(first, f"/{first}/")
    sections = [section for section in SECTIONS if getattr(request, "can_admin", False) or not section.admin_only]
    return {"nav": {"sections": sections, "here": here, "queue_size": queue_size}, "url": settings.REACH_PUBLIC_URL}
