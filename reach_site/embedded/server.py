"""What the embedded servers share: a private folder of sockets, and a start that waits until they answer."""

import contextlib
import os
import pwd
import stat
import time
from abc import ABC, abstractmethod

from reach_site.child import Child
from reach_site.data_dir import DataDir, is_root
from reach_site.errors import SetupError

# Processes of a server that was killed may hold its lock for a moment.
RETRY_START_SECONDS = 6


def server_user() -> pwd.struct_passwd | None:
    """Whom the servers run as when we are root, which Postgres refuses to be."""
    if not is_root():
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


class Server(Child, ABC):
    data: DataDir

    @abstractmethod
    def answers(self) -> bool: ...

    def launch(self) -> None:
        """Start without waiting for an answer."""
        self._prepare_sockets()
        super().launch()

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        """Has no time limit while the server lives: recovery after a crash takes as long as it takes."""
        give_up_at = time.monotonic() + RETRY_START_SECONDS
        while not self.answers():
            time.sleep(0.02)
            if self.alive:
                continue
            if time.monotonic() > give_up_at:
                last_line = self.output().strip().rpartition("\n")[2]
                raise SetupError(f"{self.name} does not start ({last_line}). Its log is {self.log}.")
            time.sleep(0.3)
            self.launch()

    def stop(self, grace_seconds: float = 120) -> None:
        super().stop(grace_seconds)
        with contextlib.suppress(OSError):
            self.data.sockets.rmdir()  # Succeeds for the last server to leave.

    def _prepare_sockets(self) -> None:
        """The servers ask for no password, so this folder's mode is what keeps other users out."""
        folder = self.data.sockets
        folder.mkdir(mode=0o700, exist_ok=True)
        if self.user:
            os.chown(folder, self.user.pw_uid, self.user.pw_gid, follow_symlinks=False)
        found = folder.lstat()
        if found.st_uid != (self.user.pw_uid if self.user else os.geteuid()) or not stat.S_ISDIR(found.st_mode):
            raise SetupError(f"{folder} belongs to another user. Remove it, or choose another REACH_DATA_DIR.")
        folder.chmod(0o700)
