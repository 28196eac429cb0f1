"""Channels, and the built-in agent that stands for them while there are any."""

from datetime import datetime
from typing import Annotated, Any

from django.db import transaction
from msgspec import Meta, Struct

from audit.recording import record
from dispatch.models import Agent, Channel, Routing
from dispatch.rules import notifications
from dispatch.rules.notifications import AGENT_ID
from dispatch.rules.outcomes import Outcome
from dispatch.rules.problems import Problem
from dispatch.rules.requests import Profile
from dispatch.rules.values import Name, Strict, Text, convert
from dispatch.services import registry
from dispatch.store.loop import in_thread
from dispatch.transports.channel import sending

SEND_SECONDS = 15


class ChannelFields(Strict, kw_only=True):
    """Only the fields given change."""

    url: Annotated[Text, Meta(description="An Apprise URL. It is stored encrypted and never shown.")] | None = None
    alerts: bool | None = None


class ChannelView(Struct):
    name: str
    service: str
    alerts: bool
    healthy: bool
    error: str | None
    failed_at: datetime | None


def list_channels() -> list[ChannelView]:
    """In the order in which they are tried."""
    settings, channels = Routing.current().settings, Channel.objects.defer("url").in_bulk()
    return [
        ChannelView(one.name, one.service, one.alerts, one.is_healthy(settings), one.error, one.failed_at)
        for one in map(channels.__getitem__, notifications.in_order(channels, settings.channel_priority))
    ]


@transaction.atomic
def save_channel(actor: str, name: str, fields: ChannelFields) -> ChannelView:
    from dispatch.transports.channel.addressing import service_name  # slow to load

    convert(name, Name, field="name")
    _take_turn()
    if Agent.objects.filter(pk=AGENT_ID).exclude(kind=Agent.Kind.CHANNEL).exists():
        raise Problem("invalid_request", f"Channels need the agent id `{AGENT_ID}`; remove the agent that has it.")
    channel = Channel.objects.filter(name=name).first()
    before = channel and _audited(channel)
    if channel is None and fields.url is None:
        raise Problem("invalid_request", "A new channel needs a `url`.")
    channel = channel or Channel(name=name)
    if moved := fields.url is not None and fields.url.strip() != channel.url:
        channel.url = (fields.url or "").strip()
        channel.service, channel.failures, channel.error = service_name(channel.url), 0, None
    channel.alerts = channel.alerts if fields.alerts is None else fields.alerts
    if moved or _audited(channel) != before:
        channel.save()
        action = "channel.updated" if before else "channel.created"
        record(action, actor, before=before, after=_audited(channel), detail={"url_changed": moved})
    profile = Profile(agent_id=AGENT_ID, max_concurrency=sending.MAX_SENDS, capabilities=[notifications.DEFINITION])
    registry.save_agent(actor, profile, None, kind=Agent.Kind.CHANNEL, skills=[notifications.CAPABILITY])
    return next(view for view in list_channels() if view.name == name)


@transaction.atomic
def delete_channel(actor: str, name: str) -> None:
    _take_turn()
    channel = _find(name)
    record("channel.deleted", actor, before=_audited(channel))
    channel.delete()
    if not Channel.objects.exists() and Agent.objects.filter(pk=AGENT_ID, kind=Agent.Kind.CHANNEL).exists():
        registry.remove(actor, AGENT_ID)


async def send_test(actor: str, name: str) -> Outcome:
    outcome = await announce(await in_thread(_find, name), "Agent-Reach test", f"The channel {name} works.")
    detail = {"name": name, "error": outcome.error}
    await in_thread(lambda: record("channel.tested", actor, outcome=outcome.kind, detail=detail))
    return outcome


async def announce(channel: Channel, title: str, body: str) -> Outcome:
    """Sends to the URL's own recipients. It is no task, so it needs no worker."""
    if (plugin := await sending.prepare(channel, None)) is None:
        return Outcome("rejected", error="The channel's URL names no recipient.")
    return await sending.send(channel, plugin, title, body, SEND_SECONDS)


def _take_turn() -> None:
    """Or deleting the last channel could remove the agent from under a new one."""
    Routing.objects.select_for_update().get(pk=1)


def _find(name: str) -> Channel:
    if (channel := Channel.objects.filter(name=name).first()) is None:
        raise Problem("not_found", f"No channel is named `{name}`.")
    return channel


def _audited(channel: Channel) -> dict[str, Any]:
    return {"name": channel.name, "service": channel.service, "alerts": channel.alerts}
