"""`reach up` with its default settings, on a data folder of its own."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
import psycopg

from reach_site.data_dir import DataDir

MANAGE = [sys.executable, str(Path(__file__).resolve().parent.parent / "manage.py")]


class Service:
    def __init__(self, folder: Path, workers: int) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.url, self.folder = f"http://127.0.0.1:{self.port}", folder
        self.env = {name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "REDIS_URL")}
        self.env |= {"REACH_DATA_DIR": str(folder), "REACH_PORT": str(self.port), "REACH_WORKERS": str(workers)}

    def start(self) -> float:
        """Returns the seconds until it was healthy."""
        started = time.monotonic()
        with (self.folder / "benchmark.log").open("a") as log:
            self._up = subprocess.Popen([*MANAGE, "up"], env=self.env, stdout=log, stderr=log)
        while self._up.poll() is None and time.monotonic() - started < 300:
            with contextlib.suppress(OSError), urllib.request.urlopen(f"{self.url}/health", timeout=5):
                return time.monotonic() - started
            time.sleep(0.02)
        raise RuntimeError((self.folder / "benchmark.log").read_text())

    def stop(self) -> None:
        self._up.terminate()
        self._up.wait()

    def command(self, *arguments: str) -> str:
        return subprocess.check_output([*MANAGE, *arguments], env=self.env, text=True).strip()

    @property
    def database_url(self) -> str:
        return DataDir(self.folder).database_url()

    def ask(self, sql: str) -> Any:
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            return connection.execute(sql).fetchall()[0][0]

    def cpu_seconds(self) -> Counter[str]:
        return self._by_part(lambda process: sum(process.cpu_times()[:2]))

    def megabytes(self) -> Counter[str]:
        return self._by_part(lambda process: process.memory_full_info().pss / 1e6)

    def _by_part(self, read: Any) -> Counter[str]:
        totals: Counter[str] = Counter()
        supervisor = psutil.Process(self._up.pid)
        for process in (supervisor, *supervisor.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                name, words = process.name(), process.cmdline()
                totals[words[-1] if words and words[-1] in ("web", "worker", "up") else name] += read(process)
        return totals


@contextlib.contextmanager
def running(workers: int = 1) -> Iterator[Service]:
    with tempfile.TemporaryDirectory(prefix="reach-bench-") as folder:
        service = Service(Path(folder), workers)
        service.start()
        try:
            yield service
        except Exception:
            for log in service.folder.glob("*.log"):  # the folder is about to go, and the cause with it
                print(f"--- {log.name}\n{log.read_text()[-5000:]}", file=sys.stderr)
            raise
        finally:
            service.stop()
