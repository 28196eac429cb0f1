import redis

from reach_site.connections import connect_redis
from reach_site.data_dir import DataDir
from reach_site.embedded.programs import program
from reach_site.embedded.server import Server, server_user


class Valkey(Server):
    """Carries only jobs and wake-ups that Postgres can rebuild, so it stores nothing on disk."""

    def __init__(self, data: DataDir) -> None:
        data.create()
        self.data = data
        self.url = data.redis_url()
        command = [
            str(program("valkey-server")),
            *("--port", "0", "--unixsocket", str(data.sockets / "valkey.sock"), "--unixsocketperm", "700"),
            *("--save", "", "--appendonly", "no", "--loglevel", "warning", "--locale-collate", "C"),
            *("--hz", "2"),  # It has little housekeeping, and would wake ten times a second for it.
        ]
        super().__init__("Valkey", command, log=data.path / "valkey.log", cwd=data.sockets, user=server_user())

    def answers(self) -> bool:
        try:
            with connect_redis(self.url) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False
