"""Whether a repeated `task_id` repeats the effect."""

import asyncio

from dispatch.management.agent_check.findings import TAKEN, Finding, told
from dispatch.management.agent_check.subject import TASK_ID, Subject, new_task_id
from dispatch.rules import documents
from dispatch.rules.outcomes import Outcome

AT_ONCE = 4


class NotServing(Exception):
    """Even an ordinary delivery fails, so no other answer would mean anything."""


async def check(subject: Subject) -> list[Finding]:
    task_id, before = new_task_id(), await subject.effects()
    first = await subject.send(task_id)
    if first.kind not in TAKEN:
        raise NotServing(told(first))
    counted = await subject.effects()
    again = await subject.send(task_id, retry_count=1)
    repeated = await subject.effects()

    other_id = new_task_id()
    together = await asyncio.gather(*(subject.send(other_id, retry_count=number) for number in range(AT_ONCE)))
    raced = await subject.effects()

    # Equal answers prove something only if a different task gets a different one.
    telling = len(_results([first, *together])) > 1
    unit = counted - before if counted is not None and before is not None else None
    findings = [
        _judge("duplicate", [first, again], _share(counted, repeated, unit), 0, telling),
        _judge("duplicates at once", together, _share(repeated, raced, unit), 1, telling, may_defer=True),
    ]
    if subject.restart_command:
        await subject.restart()
        restarted = await subject.effects()
        answers = [first, await subject.send(task_id, retry_count=2)]
        effects = _share(restarted, await subject.effects(), unit)
        findings.append(_judge("duplicate after restart", answers, effects, 0, telling))
    if unit is not None and unit < 1:
        findings.append(Finding("unclear", "count", "The count did not rise after an ordinary delivery."))
    return findings


def _share(before: int | None, after: int | None, unit: int | None) -> float | None:
    """The rise in the count, in tasks' worth of effects."""
    return None if before is None or after is None or not unit else (after - before) / unit


def _judge(
    name: str, answers: list[Outcome], effects: float | None, allowed: int, telling: bool, *, may_defer: bool = False
) -> Finding:
    differing = len(_results(answers)) > 1
    if effects is not None and effects > allowed:
        return Finding("fault", name, "The effect was repeated. Store the task_id in the same write as the effect.")
    # While the first runs, an agent may ask for a repeat to come later. It may not call it a failure.
    fine = (*TAKEN, "refused", "errored") if may_defer else TAKEN
    if wrong := next((answer for answer in answers if answer.kind not in fine), None):
        return Finding("fault", name, f"A repeat got {told(wrong)}. Answer it with the first result.")
    if not any(answer.kind in TAKEN for answer in answers):
        return Finding("unclear", name, f"None was taken: {told(answers[0])}.")
    if effects is not None:
        return Finding("ok", name, "One effect" + (", though the answers differ." if differing else "."))
    if differing:
        return Finding("fault", name, "One task got different answers, so it seems to have run more than once.")
    if telling and all(answer.kind != "accepted" for answer in answers):
        return Finding("ok", name, "One answer for one task, and another for the next.")
    return Finding("unclear", name, "The answers do not show whether it ran again. Count the effects with --count.")


def _results(answers: list[Outcome]) -> set[str]:
    """Without task ids: an agent that only echoes one gives equal answers whether it acts again or not."""
    texts = (TASK_ID.sub("", answer.result or "null") for answer in answers if answer.kind == "succeeded")
    return {documents.digest(documents.decode(text)) for text in texts}
