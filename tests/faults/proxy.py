"""A loopback proxy between one process and its Postgres, which fails as networks do."""

import contextlib
import socket
import threading
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

# Postgres's "ready, and in no transaction": whatever the connection has written is committed.
_COMMITTED = b"Z\x00\x00\x00\x05I"


@dataclass
class Trap:
    marker: bytes
    drops: bool = False
    sprung: threading.Event = field(default_factory=threading.Event)


class Proxy:
    def __init__(self, database_url):
        database = urlsplit(database_url)
        self._path = f"{unquote(database.netloc.partition('@')[2].rpartition(':')[0])}/.s.PGSQL.5432"
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"postgresql://reach@127.0.0.1:{self._listener.getsockname()[1]}{database.path}?sslmode=disable"
        self._flowing = threading.Event()
        self._commit_trap = self._answer_trap = None
        self.heal()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut_off(self):
        """Hold every byte, both ways. Neither end is told, and `heal` delivers them late."""
        self._flowing.clear()

    def cut_off_at(self, marker):
        """Cut off in the middle of the next answer that holds `marker`. Returns an event that tells when."""
        self._answer_trap = trap = Trap(marker)
        return trap.sprung

    def lose_commit_answer(self, marker):
        """Let the next transaction that sends `marker` commit, and drop its connection in place of the answer."""
        self._commit_trap = trap = Trap(marker, drops=True)
        return trap.sprung

    def cut_off_after_commit(self, marker):
        """Let the next transaction that sends `marker` commit, and cut off before the answer."""
        self._commit_trap = trap = Trap(marker)
        return trap.sprung

    def heal(self):
        self._commit_trap = self._answer_trap = None
        self._flowing.set()

    def close(self):
        self.heal()
        _hang_up(self._listener)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        with client, socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.connect(self._path)
            doomed_by = []

            def pass_request(chunk):
                if (trap := self._commit_trap) and trap.marker in chunk:
                    self._commit_trap = None
                    doomed_by.append(trap)
                return True

            def pass_answer(chunk):
                if (trap := self._answer_trap) and trap.marker in chunk:
                    self._answer_trap = None
                    return self._spring(trap)
                if doomed_by and chunk.endswith(_COMMITTED):
                    return self._spring(doomed_by.pop())
                return True

            requests = threading.Thread(target=self._pump, args=(client, server, pass_request), daemon=True)
            requests.start()
            self._pump(server, client, pass_answer)
            requests.join()

    def _spring(self, trap):
        if not trap.drops:
            self.cut_off()
        trap.sprung.set()
        return not trap.drops

    def _pump(self, source, sink, may_pass):
        with contextlib.suppress(OSError):
            while (chunk := source.recv(65536)) and may_pass(chunk):
                self._flowing.wait()
                sink.sendall(chunk)
        self._flowing.wait()
        _hang_up(source)
        _hang_up(sink)


def _hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
