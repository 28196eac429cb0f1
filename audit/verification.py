"""Checks the log against its seals. It reads in short statements, so it can run beside live traffic."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from audit import chain
from audit.models import Entry, Head, Seal

_SEALS_PER_READ = 1000


@dataclass
class Report:
    problems: list[str] = field(default_factory=list)
    seals: int = 0
    intact: int = 0
    expired: int = 0
    unsealed: int = 0
    expired_before: datetime | None = None
    anchor: str | None = None  # names the newest seal; kept elsewhere, it exposes a log that was rolled back


def _seals(through: int) -> Iterator[Seal]:
    remaining = seals = Seal.objects.filter(number__lte=through).order_by("number")
    while batch := list(remaining[:_SEALS_PER_READ]):
        yield from batch
        remaining = seals.filter(number__gt=batch[-1].number)


def _missing(first: int, last: int) -> str:
    seals = f"Seal {first} is" if first == last else f"Seals {first} to {last} are"
    return f"{seals} missing: removed, or skipped because the head of the chain had been tampered with."


def _has_expired(seal: Seal) -> bool:
    head = Head.objects.first()  # read again, because retention may have run since the check began
    return bool(head and head.expired_before and seal.newest_at < head.expired_before and chain.is_genuine(head))


def _check_entries(seal: Seal, report: Report) -> None:
    found = chain.describe(seal.after_id, seal.last_id)
    if found.digest == seal.digest:
        report.intact += seal.entries
    elif not found.entries and _has_expired(seal):
        report.expired += seal.entries
    else:
        surplus = found.entries - seal.entries
        fault = f"{surplus} inserted" if surplus > 0 else f"{-surplus} removed" if surplus else "at least one edited"
        report.problems.append(
            f"Entries {seal.after_id + 1} to {seal.last_id} (seal {seal.number}, "
            f"{seal.oldest_at:%Y-%m-%d %H:%M:%S} to {seal.newest_at:%Y-%m-%d %H:%M:%S} UTC): {fault}."
        )


def _check_chain(through: int, report: Report) -> None:
    number, signature = 0, ""
    for seal in _seals(through):
        report.seals += 1
        if seal.number > number + 1:
            report.problems.append(_missing(number + 1, seal.number - 1))
        elif seal.previous != signature:
            report.problems.append(f"Seal {seal.number} does not follow from the seal before it.")
        if chain.is_genuine(seal):
            _check_entries(seal, report)
        else:
            report.problems.append(f"Seal {seal.number} is forged, or was signed with another secret key.")
        number, signature = seal.number, seal.signature
    if number < through:
        report.problems.append(_missing(number + 1, through))


def _holds(anchor: str) -> bool:
    number, _, signature = anchor.partition(":")
    return number.isdecimal() and Seal.objects.filter(number=int(number), signature=signature).exists()


def verify(anchor: str | None = None) -> Report:
    """`anchor`, from an earlier report, must still be part of the chain."""
    report = Report()
    newest = Seal.objects.last()  # read before the head, which a running sealer can then only have moved forward
    head = Head.objects.first()
    through = newest.number if newest else 0
    if head and chain.is_genuine(head) and head.number >= through:
        through, report.anchor, report.expired_before = head.number, str(head), head.expired_before
    elif head or newest:
        report.problems.append("The head of the chain is missing, forged, or was signed with another secret key.")
    _check_chain(through, report)
    if early := Entry.objects.filter(id__lte=0).count():
        report.problems.append(f"Entries before the first seal: {early} inserted.")
    if anchor and not _holds(anchor):
        report.problems.append(f"The anchor {anchor} is not in the chain: the log was rolled back or sealed anew.")
    report.unsealed = Entry.objects.filter(id__gt=head.last_id if head else 0).count()
    return report
