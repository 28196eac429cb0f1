"""Sees what a send did on the wire, because Apprise only says whether it worked.

A few methods of the standard library's socket, HTTP and SMTP clients are wrapped. They behave as before unless the
calling context has a witness. A failure is definite only if the witness knew the protocol and saw every message
refused or never written.
"""

import contextvars
import functools
import http.client
import smtplib
import socket
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from dispatch.rules import outcomes
from dispatch.rules.outcomes import Outcome
from dispatch.transports.guard import check_address

_BAD_RECIPIENT = range(550, 554)
current: contextvars.ContextVar["Witness | None"] = contextvars.ContextVar("witness", default=None)


class Witness:
    """`objection` is asked at the last moment before a message is written."""

    def __init__(self, objection: Callable[[], str | None]) -> None:
        self.knows_protocol = False
        self.trouble: str | None = None
        self.rejected = False  # the message or its address was at fault, not the channel
        self._objection, self._lock = objection, threading.Lock()
        self._stopped = self._may_have_arrived = False
        self._unanswered: set[object] = set()

    def about_to_write(self, connection: object) -> None:
        with self._lock:
            if why := "It was too late to send." if self._stopped else self._objection():
                self.trouble = why
                raise ConnectionAbortedError(why)
            self._unanswered.add(connection)

    def answered(self, connection: object, refused: bool) -> None:
        with self._lock:
            self._may_have_arrived |= not refused
            self._unanswered.discard(connection)

    def stop(self, only_if_unsent: bool = False) -> bool:
        """Forbids further writes. Returns whether it is certain that nothing has arrived."""
        with self._lock:
            unsent = self.knows_protocol and not self._may_have_arrived and not self._unanswered
            self._stopped |= unsent or not only_if_unsent
            return unsent

    def failure(self, otherwise: str) -> Outcome:
        if self.stop():
            return Outcome("rejected" if self.rejected else "errored", error=self.trouble or otherwise)
        return Outcome("unknown", error=self.trouble or otherwise)


def _around(owner: type, name: str) -> Callable[[Callable[..., Any]], None]:
    def install(observe: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            if (witness := current.get()) is None:
                return original(self, *args, **kwargs)
            return observe(witness, functools.partial(original, self, *args, **kwargs), self, *args)

        setattr(owner, name, method)

    return install


def _opening(witness: Witness, proceed: Callable[[], None], *_: Any) -> None:
    witness.knows_protocol = True
    proceed()


_around(http.client.HTTPConnection, "__init__")(_opening)
_around(smtplib.SMTP, "__init__")(_opening)


@_around(socket.socket, "connect")
def _connecting(witness: Witness, proceed: Callable[[], None], sock: socket.socket, address: Any) -> None:
    try:
        if sock.family in (socket.AF_INET, socket.AF_INET6):
            for *_, resolved in socket.getaddrinfo(address[0], None, sock.family):
                check_address(str(resolved[0]))
        proceed()
    except OSError as error:
        witness.trouble = f"No connection: {error.strerror or error}"
        raise
    witness.trouble = None  # an earlier address of the host may have failed


@_around(http.client.HTTPConnection, "send")
def _http_writing(witness: Witness, proceed: Callable[[], None], connection: Any, *_: Any) -> None:
    if connection.sock is None:
        connection.connect()
    witness.about_to_write(connection)
    proceed()


@_around(http.client.HTTPConnection, "getresponse")
def _http_reading(witness: Witness, proceed: Callable[[], http.client.HTTPResponse], connection: Any) -> Any:
    try:
        response = proceed()
    except BaseException:
        witness.answered(connection, refused=False)
        raise
    kind = outcomes.classify(response.status, None, response.getheader("Retry-After"), datetime.now(UTC)).kind
    witness.trouble, witness.rejected = f"HTTP {response.status}", kind == "rejected"
    witness.answered(connection, refused=kind in ("refused", "errored", "rejected"))
    return response


@_around(smtplib.SMTP, "getreply")
def _smtp_reading(witness: Witness, proceed: Callable[[], tuple[int, bytes]], _: Any) -> tuple[int, bytes]:
    code, text = proceed()
    if code >= 400:
        witness.trouble, witness.rejected = f"SMTP {code}", code in _BAD_RECIPIENT
    return code, text


@_around(smtplib.SMTP, "data")
def _smtp_writing(witness: Witness, proceed: Callable[[], tuple[int, bytes]], connection: Any, *_: Any) -> Any:
    witness.about_to_write(connection)
    try:
        code, text = proceed()
    except smtplib.SMTPDataError:  # the server would not even listen to the message
        witness.answered(connection, refused=True)
        raise
    witness.answered(connection, refused=code >= 400)
    return code, text
