"""Where an installation keeps its embedded servers' data and its generated secret."""

import contextlib
import fcntl
import hashlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from reach_site.errors import SetupError

# A socket's whole path may have about 104 bytes.
LONGEST_SOCKET_FOLDER = 85


def is_root() -> bool:
    return os.geteuid() == 0


@dataclass(frozen=True)
class DataDir:
    path: Path

    @classmethod
    def from_environment(cls) -> "DataDir":
        if chosen := os.environ.get("REACH_DATA_DIR"):
            return cls(Path(chosen).expanduser().resolve())
        shared = "/var/lib" if is_root() else os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
        return cls(Path(shared, "agent-reach").resolve())

    @property
    def sockets(self) -> Path:
        """The same folder for every process that names this data, which is how commands find a running `up`."""
        digest = hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]
        if is_root():
            return Path(f"/var/run/agent-reach-{digest}")  # Postgres runs as another user, who must reach it.
        beside_data = self.path / "run"
        if len(os.fsencode(beside_data)) <= LONGEST_SOCKET_FOLDER and "," not in str(beside_data):
            return beside_data
        return Path(f"/tmp/agent-reach-{digest}")

    def database_url(self, database: str = "reach") -> str:
        return f"postgresql://reach@{quote(str(self.sockets), safe='')}:5432/{database}"

    def redis_url(self, database: int = 0) -> str:
        return f"unix://{quote(str(self.sockets))}/valkey.sock?db={database}"

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise self._unusable(error) from error

    @contextlib.contextmanager
    def exclusive(self, holder: str) -> Iterator[None]:
        """Be the only one to run servers on this data. The kernel frees the lock however the process ends."""
        self.create()
        with (self.path / "lock").open("a+") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.seek(0)
                raise SetupError(
                    f"{self.path} is already in use by {lock.read()}. Stop it, or choose another REACH_DATA_DIR."
                ) from None
            lock.truncate(0)
            lock.write(f"{holder} (process {os.getpid()})")
            lock.flush()
            yield

    @property
    def secret_file(self) -> Path:
        return self.path / "secret_key"

    def secret_key(self) -> str:
        """Read the generated secret, making it on first use."""
        try:
            if not self.secret_file.exists():
                self._generate_secret()
            return self.secret_file.read_text().strip()
        except OSError as error:
            raise self._unusable(error) from error

    def _generate_secret(self) -> None:
        self.create()
        with tempfile.NamedTemporaryFile("w", dir=self.path) as draft:
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            # A link appears whole and never replaces, so commands that start together agree on one secret.
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, self.secret_file)

    def _unusable(self, error: OSError) -> SetupError:
        return SetupError(f"Cannot use {self.path} ({error.strerror}). Set REACH_DATA_DIR to a folder of your own.")
