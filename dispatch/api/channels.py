"""Channels."""

from dispatch.api.messages import Request
from dispatch.api.routes import Page, Paging, route
from dispatch.services import channels
from dispatch.services.channels import ChannelFields, ChannelView


@route("GET", "channels", who="admin")
def list_channels(request: Request, query: Paging) -> Page[ChannelView]:
    """List the channels by name. Their order is `channel_priority` in the live settings."""
    views = {view.name: view for view in channels.list_channels()}
    return query.of(views, views.__getitem__)


@route("PUT", "channels/<name>", who="admin")
def save_channel(request: Request, name: str, body: ChannelFields) -> ChannelView:
    """Create a channel, or change the fields given."""
    return channels.save_channel(request.principal.name, name, body)


@route("DELETE", "channels/<name>", who="admin", status=204)
def delete_channel(request: Request, name: str) -> None:
    """Delete a channel."""
    channels.delete_channel(request.principal.name, name)


@route("POST", "channels/<name>/test", who="admin")
async def send_test_message(request: Request, name: str) -> dict[str, str | None]:
    """Send a test message to the recipients in the channel's URL."""
    outcome = await channels.send_test(request.principal.name, name)
    return {"outcome": outcome.kind, "error": outcome.error}
