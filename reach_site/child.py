"""A child process that does not outlive its parent."""

import contextlib
import os
import pwd
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

MANAGE_PY = Path(__file__).resolve().parent.parent / "manage.py"

# The watchdog's input closes when the parent dies, even by SIGKILL. It then ends the child's process group.
WATCHDOG = """
read group || exit
read _
kill -s "$1" -- "-$group"; kill -s CONT -- "-$group"
for _ in 1 2 3 4 5; do sleep 1; kill -s 0 -- "-$group" || exit; done
kill -s KILL -- "-$group"
"""


def reach_command(*arguments: str) -> list[str]:
    """The command line for `reach ARGUMENTS`, in a clone or installed."""
    entry = [str(MANAGE_PY)] if MANAGE_PY.exists() else ["-P", "-m", "reach_site"]
    return [sys.executable, *entry, *arguments]


def as_user(user: pwd.struct_passwd | None) -> dict[str, Any]:
    """Arguments that make `subprocess` run a program as this user."""
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}


@dataclass
class Child:
    name: str
    command: Sequence[str | Path]
    env: Mapping[str, str] | None = None
    log: Path | None = None
    cwd: Path | None = None
    user: pwd.struct_passwd | None = None
    stop_signal: signal.Signals = signal.SIGTERM
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)
    _watchdog: subprocess.Popen[bytes] | None = field(default=None, init=False)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        assert self._process, f"{self.name} was never started"
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        return self._process.poll() if self._process else None

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        self.launch()

    def launch(self) -> None:
        """Start in a session of its own, so that Ctrl-C reaches only the parent, which stops parts in order."""
        self.kill()
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", WATCHDOG, f"watchdog of {self.name}", self.stop_signal.name.removeprefix("SIG")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        with self.log.open("ab") if self.log else contextlib.nullcontext() as output:
            self._process = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self.cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **as_user(self.user),
            )
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % self.pid)

    def send(self, number: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(number)

    def ask_to_stop(self) -> None:
        self.send(self.stop_signal)
        self.send(signal.SIGCONT)

    def wait(self, seconds: float) -> bool:
        """Wait for the exit, and tell whether it came in time."""
        if self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
        return not self.alive

    def stop(self, grace_seconds: float = 30) -> None:
        self.ask_to_stop()
        self.wait(grace_seconds)
        self.kill()

    def kill(self) -> None:
        """End the process, whatever it started, and its watchdog."""
        if not self._watchdog:
            return
        if self._process:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            self._process.wait()
        with self._watchdog:
            self._watchdog.kill()
        self._watchdog = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def output(self) -> str:
        return self.log.read_text(errors="replace") if self.log and self.log.exists() else ""
