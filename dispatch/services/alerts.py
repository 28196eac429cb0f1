"""Raises and clears alerts, and tells the channels."""

import copy
from collections.abc import Mapping
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from audit.recording import record
from audit.redaction import mask
from dispatch.models import Alert, Channel, Notice
from dispatch.rules import alerts
from dispatch.services import channels, symptoms
from dispatch.store import clock, database, locks, loop

EVERY_SECONDS = 3
NO_WORKER_LOOKS = 3  # in a row, which lets workers start, restart or renew their leases after an outage
KEPT = timedelta(days=90)
RESEND_AFTER = timedelta(seconds=2 * channels.SEND_SECONDS)
MOST_TRIES = 20
_MOST_CHARACTERS = 8000
_WORKER_LIVES = "select exists(select from dispatch_worker where lease_until > now())"
_STORED = ("rule", "findings", "quiet_since", "cleared_at", "told", "told_at")


def open_alerts() -> QuerySet[Alert]:
    return Alert.objects.filter(cleared_at=None).order_by("-pk")


async def evaluate(no_worker: bool = False) -> None:
    """Sending goes on after it returns."""
    found = await symptoms.find()
    if no_worker:
        found.setdefault("", {})["no_worker"] = ""
    for notice in await loop.in_thread(_update, found):
        loop.spawn(_send(notice))


async def stand_in_for_workers() -> None:
    """The web process's duty: while no worker lives, nobody else could say so."""
    missed = 0

    async def look() -> None:
        nonlocal missed
        earlier, missed = missed, 0  # if Postgres does not answer, the count starts again
        if not (await database.fetch(_WORKER_LIVES))[0][0]:
            missed = earlier + 1
        if missed > NO_WORKER_LOOKS:
            await evaluate(no_worker=True)

    await loop.repeat(look, EVERY_SECONDS)


def _update(found: Mapping[str, Mapping[str, str]]) -> list[Notice]:
    with locks.exclusively("alerts") as held, transaction.atomic():
        if not held:
            return []
        now = clock.now()
        # One that cleared a moment ago is opened again, so that flapping makes no flood.
        recent = Alert.objects.filter(Q(cleared_at=None) | Q(cleared_at__gt=now - alerts.REPEAT)).order_by("pk")
        current = {alert.capability: alert for alert in recent}
        for name in found.keys() - current.keys():
            current[name] = Alert(capability=name, rule=alerts.gravest(found[name]), opened_at=now)
        if news := [alert for name, alert in sorted(current.items()) if _advance(alert, found.get(name, {}), now)]:
            title, body = alerts.digest(news, f"{settings.REACH_PUBLIC_URL}/alerts/")
            text = {"title": mask(title, _MOST_CHARACTERS), "body": mask(body, _MOST_CHARACTERS)}
            chosen = Channel.objects.filter(alerts=True)
            Notice.objects.bulk_create(Notice(channel=channel, due_at=now, **text) for channel in chosen)
            Alert.objects.filter(cleared_at__lt=now - KEPT).delete()
        return _take_notices(now)


def _advance(alert: Alert, findings: Mapping[str, str], now: datetime) -> bool:
    """Returns whether there is news."""
    before = copy.copy(alert)
    alerts.observe(alert, findings, now)
    news = alerts.tell(alert, now)
    if any(getattr(alert, field) != getattr(before, field) for field in _STORED):
        alert.save()
    if before.pk is None or alert.cleared_at != before.cleared_at:
        action = "alert.cleared" if alert.cleared_at else "alert.raised"
        record(action, "system", capability=alert.capability or None, detail={"id": alert.pk, "rule": alert.rule})
    return news


def _take_notices(now: datetime) -> list[Notice]:
    """Each channel's oldest, so that "cleared" never overtakes its warning."""
    oldest = Notice.objects.order_by("channel_id", "pk").distinct("channel_id").select_related("channel")
    due = [notice for notice in oldest if notice.due_at <= now]
    for notice in due:
        notice.due_at, notice.tries = now + RESEND_AFTER, notice.tries + 1
    Notice.objects.bulk_update(due, ["due_at", "tries"])
    return due


async def _send(notice: Notice) -> None:
    """Unlike a notification, an alert is better sent twice than lost."""
    outcome = await channels.announce(notice.channel, notice.title, notice.body)
    if outcome.kind in ("succeeded", "rejected") or notice.tries >= MOST_TRIES:
        await loop.Guarded(lambda: loop.in_thread(_close, notice, outcome.kind, outcome.error))()


@transaction.atomic
def _close(notice: Notice, outcome: str, error: str | None) -> None:
    action = "alert.sent" if outcome == "succeeded" else "alert.not_sent"
    record(
        action, "system", summary=notice.title, outcome=outcome, detail={"channel": notice.channel_id, "error": error}
    )
    notice.delete()
