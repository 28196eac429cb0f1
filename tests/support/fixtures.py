import contextlib
import secrets
import shutil

import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from reach_site.data_dir import DataDir
from reach_site.embedded.postgres import Postgres
from reach_site.embedded.valkey import Valkey
from tests.support.agent import FakeAgent
from tests.support.stack import Stack, point_django_at

_running_stacks = []


@contextlib.contextmanager
def _django_on(database_url, redis_url):
    before = settings.DATABASE_URL, settings.REDIS_URL
    point_django_at(database_url, redis_url)
    try:
        yield
    finally:
        point_django_at(*before)


@contextlib.contextmanager
def _stack(folder, postgres, database_url, valkey, webs, workers, env=None):
    stack = Stack(folder, postgres, database_url, valkey, env)
    with contextlib.closing(stack):
        stack.start(webs, workers)
        _running_stacks.append(stack)
        yield stack
        _running_stacks.remove(stack)


@contextlib.contextmanager
def _clone_template(postgres):
    name = f"test_{secrets.token_hex(4)}"
    with postgres.connect() as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE migrated")
    yield postgres.data.database_url(name)
    with postgres.connect() as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def servers():
    """Postgres and Valkey, with a migrated database for the ORM and a template to clone."""
    data = DataDir(settings.REACH_DATA_DIR)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, data.path)
        postgres = cleanup.enter_context(Postgres(data))
        valkey = cleanup.enter_context(Valkey(data))
        cleanup.callback(connection.close_pool)
        call_command("migrate", verbosity=0)
        point_django_at(postgres.url, valkey.url)
        with postgres.connect() as admin:
            admin.execute("CREATE DATABASE migrated TEMPLATE reach")
        yield postgres, valkey


@pytest.fixture(scope="session")
def db(servers):
    """The ORM on the shared database. Nothing is rolled back: tests keep apart by unique names."""


@pytest.fixture
def fresh_db(servers):
    """The ORM on an empty, migrated database of this test's own, with no web or worker."""
    postgres, valkey = servers
    with _clone_template(postgres) as database_url, _django_on(database_url, valkey.url):
        yield


@pytest.fixture(scope="session")
def stack(servers, tmp_path_factory):
    """One web and two workers on the shared database. Leave its processes and global settings as they are."""
    postgres, valkey = servers
    with _stack(tmp_path_factory.mktemp("stack"), postgres, postgres.url, valkey, webs=1, workers=2) as stack:
        yield stack


@contextlib.contextmanager
def stack_factory(servers, tmp_path_factory):
    """What `new_stack` yields, for fixtures of a wider scope."""
    with contextlib.ExitStack() as cleanup:

        def new_stack(webs=1, workers=1, env=None, own_postgres=False):
            data = DataDir(tmp_path_factory.mktemp("stack"))
            valkey = cleanup.enter_context(Valkey(data))
            postgres = cleanup.enter_context(Postgres(data)) if own_postgres else servers[0]
            database_url = postgres.url if own_postgres else cleanup.enter_context(_clone_template(postgres))
            cleanup.enter_context(_django_on(database_url, valkey.url))
            if own_postgres:
                call_command("migrate", verbosity=0)
            return cleanup.enter_context(_stack(data.path, postgres, database_url, valkey, webs, workers, env))

        yield new_stack


@pytest.fixture
def new_stack(servers, tmp_path_factory):
    """Start a stack with its own database and Valkey. The ORM points at it until the test ends."""
    with stack_factory(servers, tmp_path_factory) as factory:
        yield factory


@pytest.fixture
def name():
    """A name that no other test uses."""
    return f"t{secrets.token_hex(5)}"


@pytest.fixture
def api(stack, name):
    """A client of the principal `name`, which may call and serve every capability that begins with `name`."""
    return stack.key(name, call=f"{name}*", serve=f"{name}*")


@pytest.fixture(scope="session")
def admin(stack):
    return stack.key("test-admin", call="*", serve="*", admin=True)


@pytest.fixture
def new_agent():
    """Start a FakeAgent, which stops when the test ends."""
    with contextlib.ExitStack() as cleanup:

        def new_agent(reply=None):
            agent = FakeAgent(reply).start()
            cleanup.callback(agent.stop)
            return agent

        yield new_agent


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed:
        for stack in _running_stacks:
            for process in stack.processes:
                if output := process.output()[-5000:]:
                    report.sections.append((f"end of {process.log}", output))
    return report
