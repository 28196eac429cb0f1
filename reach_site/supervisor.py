"""Keep child processes running, and stop them in order."""

import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType, TracebackType

from reach_site.child import Child
from reach_site.errors import SetupError

START_SECONDS = 60
STABLE_SECONDS = 10
LONGEST_PAUSE_SECONDS = 8
STOP_GRACE_SECONDS = 600


def say(message: str) -> None:
    print(message, flush=True)


@dataclass
class Part:
    child: Child
    started_at: float = field(default_factory=time.monotonic)
    pause: float = 0
    restart_at: float | None = None

    def revive(self) -> None:
        """Restart a dead child: at once at first, then after growing pauses while it keeps dying."""
        if self.child.alive:
            return
        now = time.monotonic()
        if self.restart_at is None:
            if now - self.started_at > STABLE_SECONDS:
                self.pause = 0
            self.restart_at = now + self.pause
            self.pause = min(LONGEST_PAUSE_SECONDS, self.pause * 2 or 0.5)
            print(f"{self.child.name} ended with status {self.child.exit_code}; restarting it.", file=sys.stderr)
        if now >= self.restart_at:
            self.child.launch()
            self.started_at, self.restart_at = now, None


class Supervisor:
    """Runs groups of children. A signal leaves the `with` block, which stops the groups last to first."""

    def __init__(self) -> None:
        self._groups: list[list[Part]] = []
        self._stopping = self._hurried = False

    def __enter__(self) -> "Supervisor":
        signal.signal(signal.SIGINT, self._on_signal)
        signal.signal(signal.SIGTERM, self._on_signal)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
            signal.signal(signal.SIGHUP, self._on_signal)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> bool:
        self._stopping = True
        while self._groups:
            self._stop([part.child for part in self._groups.pop()])
        return kind is KeyboardInterrupt

    def start(self, *children: Child) -> None:
        self._groups.append([Part(child) for child in children])
        for child in children:
            child.launch()

    def wait_until(self, ready: Callable[[], bool]) -> None:
        """A part that dies during start-up would only die again, so that is an error."""
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            if time.monotonic() > deadline:
                raise SetupError(f"The service is not healthy after {START_SECONDS} s. Its log, above, says why.")
            for part in self._parts():
                if not part.child.alive:
                    raise SetupError(f"{part.child.name} ended with status {part.child.exit_code} while starting.")
            time.sleep(0.03)

    def run_forever(self) -> None:
        while True:
            self._revive()
            time.sleep(0.25)

    def _parts(self) -> list[Part]:
        return [part for group in self._groups for part in group]

    def _revive(self) -> None:
        for part in self._parts():
            part.revive()

    def _stop(self, children: list[Child]) -> None:
        for child in children:
            child.ask_to_stop()
        deadline = time.monotonic() + STOP_GRACE_SECONDS
        for child in children:
            if not child.wait(4):
                say(f"Waiting for {child.name} to finish its work. Press Ctrl-C again to end it now.")
            while not child.wait(0.2) and not self._hurried and time.monotonic() < deadline:
                self._revive()  # A worker cannot record its last results without the database.
            child.stop(grace_seconds=0)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._stopping:
            self._hurried = True
        else:
            self._stopping = True
            raise KeyboardInterrupt
