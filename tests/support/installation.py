"""`reach` as a user runs it, on a data folder and a port of its own."""

import contextlib
import re
import subprocess
from pathlib import Path

from reach_site.child import Child, reach_command
from tests.support.client import Client
from tests.support.stack import clean_environment, free_port
from tests.support.waiting import wait_for


class Installation:
    def __init__(self, folder, **variables):
        self.folder = folder
        self.command = reach_command()
        self.env = clean_environment(**{"REACH_DATA_DIR": folder / "my data", "REACH_PORT": free_port(), **variables})
        self.url = f"http://127.0.0.1:{self.env['REACH_PORT']}"
        self.process = None

    def start(self, command="up"):
        log = self.folder / f"{command}.log"
        log.unlink(missing_ok=True)
        self.process = Child(command, [*self.command, command], self.env, log, cwd=self.folder)
        self.process.start()
        self.printed("is running at")
        return self.process

    def printed(self, pattern):
        def found():
            if not self.process.alive:
                raise RuntimeError(self.process.output())
            return re.search(pattern, self.process.output())

        return wait_for(found, 90, pattern)

    def reach(self, *arguments):
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=90)

    def admin(self):
        made = self.reach("key", "admin", "--admin")
        assert made.returncode == 0, made.stderr
        client = Client(self.url, made.stdout.strip())
        wait_for(lambda: client.get("/agents").is_success)
        return client

    def descendants(self):
        """{pid: command line} of everything that runs under the command."""
        table, family = process_table(), {self.process.pid: ""}
        while more := {pid: line for pid, (parent, line) in table.items() if parent in family and pid not in family}:
            family |= more
        del family[self.process.pid]
        return family

    def close(self):
        if self.process:
            self.process.stop()
            print(self.process.output()[-5000:])


def process_table():
    """{pid: (parent, command line)}, without zombies."""
    table = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                line = (folder / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace").strip()
                table[int(folder.name)] = int(parent), line
    return table


def only_error(finished):
    """The one line that a failed command printed."""
    assert finished.returncode == 1, finished
    [line] = finished.stderr.splitlines()
    return line
