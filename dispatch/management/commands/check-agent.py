import asyncio
import os
import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from standardwebhooks import Webhook

from dispatch.management.agent_check import duplicates, inputs
from dispatch.management.agent_check.findings import Finding
from dispatch.management.agent_check.subject import Subject
from dispatch.models import Agent, Capability, Routing
from dispatch.rules import documents
from dispatch.rules.contracts import Contract
from dispatch.rules.problems import Problem
from dispatch.rules.values import split_skill
from dispatch.transports import client
from dispatch.transports.guard import check_endpoint


class Command(BaseCommand):
    help = (
        "Send your own agent duplicates, bad signatures and awkward payloads; say if it is idempotent.\n"
        "The agent really executes them, up to ten in all, so point this at a test copy."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("url", help="the agent's endpoint; unless it is registered, set REACH_SIGNING_SECRET and --capability")
        add("--capability", help="NAME or NAME@VERSION; by default the agent's only skill")
        add("--payload", default="{}", help="a JSON object that the agent accepts")
        add("--count", metavar="COMMAND", help="a shell command that prints how many effects there have been")
        add("--restart", metavar="COMMAND", help="a shell command that restarts the agent")
        add("--timeout", type=float, default=30, metavar="SECONDS", help="for each answer (30)")
        add("--settle", type=float, default=5, metavar="SECONDS", help="before counting, if the agent answers 202 (5)")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            subject, contract = _prepare(options)
            repeats, others = asyncio.run(self._examine(subject, contract))
        except Problem as problem:
            raise CommandError(problem.detail) from None
        except duplicates.NotServing as answer:
            mend = "Check the URL, the secret, --capability and --payload."
            raise CommandError(f"An ordinary delivery failed: {answer}. {mend}") from None
        self.stdout.write(f"\n{_verdict(subject, repeats)}")
        if faults := [finding.check for finding in others if finding.level == "fault"]:
            self.stdout.write(f"Mend besides: {', '.join(faults)}.")
        if any(finding.level != "ok" for finding in repeats + others):
            sys.exit(1)

    async def _examine(self, subject: Subject, contract: Contract | None) -> tuple[list[Finding], list[Finding]]:
        try:
            repeats = [self._show(finding) for finding in await duplicates.check(subject)]
            others = [self._show(finding) async for finding in inputs.refusals(subject)]
            return repeats, others + [self._show(finding) async for finding in inputs.awkward(subject, contract)]
        finally:
            await client.close()

    def _show(self, finding: Finding) -> Finding:
        style = {"ok": self.style.SUCCESS, "unclear": self.style.WARNING, "fault": self.style.ERROR}[finding.level]
        self.stdout.write(f"{style(finding.level.ljust(9))}{finding.check:<25}{finding.text}")
        return finding


def _prepare(options: dict[str, Any]) -> tuple[Subject, Contract | None]:
    url, skill, secret = options["url"], options["capability"], os.environ.get("REACH_SIGNING_SECRET")
    check_endpoint(url)
    payload = documents.read_object(os.fsencode(options["payload"]), "--payload")
    contract = None
    if not (secret and skill):
        agent = _registered(url, skill)
        secret, skill = secret or agent.signing_secret or "", skill or agent.skills[0]
        if contract := _contract(*split_skill(skill)):
            asyncio.run(contract.check(payload))
    try:
        Webhook(secret)
    except Exception:
        raise CommandError("REACH_SIGNING_SECRET must be the agent's `signing_secret`: whsec_ and base64.") from None
    commands = options["count"], options["restart"]
    return Subject(
        url, secret, *split_skill(skill), payload, options["timeout"], *commands, options["settle"]
    ), contract


def _registered(url: str, skill: str | None) -> Agent:
    same = (url.rstrip("/"), url.rstrip("/") + "/")
    agents = list(Agent.objects.filter(endpoint__in=same, kind=Agent.Kind.HTTP, left_at=None).order_by("-created_at"))
    if not agents:
        raise CommandError(f"No agent is registered at {url}. Start it, or set REACH_SIGNING_SECRET and --capability.")
    skills = sorted({offered for agent in agents for offered in agent.skills})
    for agent in agents:
        if any(skill in (one, split_skill(one)[0]) for one in agent.skills) or (skill is None and len(skills) == 1):
            return agent
    raise CommandError(f"Choose a --capability that the agent offers: {', '.join(skills)}.")


def _contract(name: str, version: str | None) -> Contract | None:
    policy = Capability.objects.get(pk=name).policy(Routing.current().settings)
    schema = policy.schema_for(version)
    return Contract(schema) if schema else None


def _verdict(subject: Subject, repeats: list[Finding]) -> str:
    levels = {finding.level for finding in repeats}
    if "fault" in levels:
        return f"Not safe to mark idempotent for {subject.capability}."
    if "unclear" in levels:
        return f"Not shown to be idempotent for {subject.capability}; leave it unmarked."
    evidence = "the count of effects" if subject.count_command else "its answers alone"
    proviso = "" if subject.restart_command else ", if it also remembers task ids across a restart (try --restart)"
    return f"Safe to mark idempotent for {subject.capability}, judging by {evidence}{proviso}."
