import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psycopg
from psycopg import pq

from reach_site.child import as_user
from reach_site.data_dir import DataDir
from reach_site.embedded.programs import program
from reach_site.embedded.server import Server, server_user
from reach_site.errors import SetupError

MEMORY_MB = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**20

# Written to postgresql.conf at each start. ALTER SYSTEM overrides it, and lasts.
CONFIGURATION = {
    "fsync": "on",
    "synchronous_commit": "on",
    "max_connections": 200,
    "shared_buffers": f"{min(1024, max(128, MEMORY_MB // 16))}MB",
    "effective_cache_size": f"{MEMORY_MB // 2}MB",
    "work_mem": "16MB",
    "maintenance_work_mem": "128MB",
    # Every commit would wait while a new segment of the log is filled with zeros. Used ones are kept for reuse.
    "wal_init_zero": "off",
    "min_wal_size": "1GB",
    "max_wal_size": "4GB",
    "checkpoint_timeout": "10min",
    "random_page_cost": 1.1,
    "jit": "off",
    "autovacuum_naptime": "10s",
    # New pages are all cached, and at the usual price a vacuum of them would take a core from the tasks.
    "vacuum_cost_page_hit": 6,
    "vacuum_cost_page_miss": 6,
    "timezone": "UTC",
    "log_timezone": "UTC",
    "log_checkpoints": "off",
    # Statements and error details hold payloads.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}
# The whole of it, which keeps PGPORT and its like away.
ENVIRONMENT = {
    "LC_ALL": "C",
    # glibc would give a statement's memory back to the kernel, and the next statement fault it in again.
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
}


class Postgres(Server):
    def __init__(self, data: DataDir) -> None:
        data.create()
        self.data = data
        self.url = data.database_url()
        self.folder = data.path / "postgres"
        super().__init__(
            "Postgres",
            [program("postgres"), "-D", _as_seen_from_inside(self.folder), "-h", "", "-k", f'"{data.sockets}"'],
            env=ENVIRONMENT,
            log=data.path / "postgres.log",
            cwd=self.folder,
            user=server_user(),
            stop_signal=signal.SIGINT,  # Its fast shutdown: SIGTERM would wait for every client to leave.
        )

    def launch(self) -> None:
        if not self.folder.exists():
            self._initialise()
        self._hand_over(self.folder)
        configuration = self.folder / "postgresql.conf"
        configuration.write_text("".join(f"{name} = '{value}'\n" for name, value in CONFIGURATION.items()))
        super().launch()

    def answers(self) -> bool:
        return pq.PGconn.ping(f"{self.data.database_url('postgres')}?connect_timeout=3".encode()) == pq.Ping.OK

    def wait_until_ready(self) -> None:
        super().wait_until_ready()
        with self.connect() as connection:
            if not connection.execute("SELECT FROM pg_database WHERE datname = 'reach'").rowcount:
                connection.execute("CREATE DATABASE reach")

    def connect(self, database: str = "postgres") -> psycopg.Connection:
        return psycopg.connect(self.data.database_url(database), autocommit=True)

    def _initialise(self) -> None:
        """Build the cluster aside, so that an interrupted first start leaves nothing half made."""
        draft = self.folder.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        self._hand_over(draft)
        # Searches ignore the case of letters beyond ASCII only under a UTF-8 character type.
        ctype = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
        options = ["--username=reach", "--auth=trust", "--encoding=UTF8", "--locale=C", f"--lc-ctype={ctype}"]
        try:
            subprocess.run(
                [program("initdb"), "-D", _as_seen_from_inside(draft), *options],
                cwd=draft,
                env=self.env,
                capture_output=True,
                text=True,
                check=True,
                **as_user(self.user),
            )
        except subprocess.CalledProcessError as error:
            raise SetupError(f"Could not create the database: {' '.join(error.stderr.split())}") from error
        except PermissionError as error:
            raise SetupError(
                f"Postgres's user may not run {error.filename}. Choose another REACH_CACHE_DIR."
            ) from error
        draft.rename(self.folder)

    def _hand_over(self, folder: Path) -> None:
        if self.user and folder.stat().st_uid != self.user.pw_uid:
            for path in (*folder.rglob("*"), folder):
                os.chown(path, self.user.pw_uid, self.user.pw_gid, follow_symlinks=False)


def _as_seen_from_inside(folder: Path) -> str:
    """Root's folders are closed to Postgres's user, but Linux lets a process name the folder that it starts in."""
    return "/proc/self/cwd" if server_user() and sys.platform == "linux" else str(folder)
