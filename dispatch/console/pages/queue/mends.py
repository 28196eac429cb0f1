"""What probably mends each cause in the queue."""

from django.utils.translation import gettext as _

from dispatch.console.pages.queue.causes import Cause
from dispatch.rules.offers import Wanted
from dispatch.store import queue, runtime
from dispatch.store.index import index


def with_mends(causes: list[Cause]) -> list[tuple[Cause, str]]:
    async def served() -> set[str]:
        load = await queue.current_load()
        names = {cause.capability for cause in causes}
        return {name for name in names if index.shortlist(Wanted(name)).has_somebody(load)}

    available = runtime.call(served()) if causes else set()
    return [(cause, _mend(cause, cause.capability in available)) for cause in causes]


def _mend(cause: Cause, served: bool) -> str:
    if cause.reason == "needs_approval":
        return _("Read each payload, then approve or deny it.")
    if cause.reason == "outcome_unknown":
        return _("Ask the agent whether it ran. If it did, answer by hand; if not, retry.")
    if index.policy(cause.capability).paused:
        return _("The capability is paused. Resume it, then retry.")
    if not index.providers.get(cause.capability):
        return _("No agent offers this. Start one, or reroute the tasks.")
    if not served:
        return _("Its agents are down, drained or failing. Bring one back, and recent tasks resume by themselves.")
    if cause.reason == "no_agent":
        return _("An agent is available now. Retry, or check the tasks' version and tenant.")
    return _("Mend what the error names, in the agent or the payload, then retry.")
