import contextlib
from collections.abc import Iterator

from django.conf import settings

from reach_site import connections
from reach_site.data_dir import DataDir
from reach_site.embedded.postgres import Postgres


@contextlib.contextmanager
def database(command: str) -> Iterator[None]:
    """Run the embedded Postgres for the length of one command, unless `up` runs it or the database is external."""
    if not settings.REACH_EMBEDDED_POSTGRES or not connections.postgres_fault():
        yield
        return
    data = DataDir(settings.REACH_DATA_DIR)
    with data.exclusive(f"`reach {command}`"), Postgres(data):
        try:
            yield
        finally:
            connections.release_pool()
