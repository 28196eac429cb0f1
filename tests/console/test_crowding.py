"""However many pages are being made, and however slowly, tasks go on."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from dispatch.services.users import save_user, sign_in_link
from tests.support.waiting import wait_for

CROWD = 40
WAITING = "select count(*) from pg_locks where not granted and relation = 'django_session'::regclass"


@pytest.fixture
def crowd(new_stack):
    """A stack, and a function that asks it for many different live pages at once."""
    stack = new_stack()
    with httpx.Client(base_url=stack.url, timeout=60) as browser, ThreadPoolExecutor(CROWD) as threads:
        browser.get(sign_in_link(save_user("test", "watcher", "viewer").username))
        live = {"X-Live": "1"}
        yield stack, lambda: [threads.submit(browser.get, f"/agents/?q={n}", headers=live) for n in range(CROWD)]


def test_stuck_pages_hold_up_no_task_and_all_end_well(crowd, new_agent):
    stack, open_pages = crowd
    api = stack.key(call="*", serve="*")
    with psycopg.connect(stack.database_url) as blocker:
        blocker.execute("lock table django_session")
        pages = open_pages()
        wait_for(lambda: blocker.execute(WAITING).fetchone()[0] >= 4)
        api.register("newcomer", ["greet"], endpoint=new_agent().url)
        assert api.run("greet")["status"] == "succeeded"
        assert not any(page.done() for page in pages)
    assert [page.result().status_code for page in pages] == [200] * CROWD


def test_pages_that_wait_for_the_index_leave_it_a_connection(crowd):
    stack, open_pages = crowd
    api = stack.key(serve="*")
    api.register("beater", ["greet"])
    with psycopg.connect(stack.database_url) as blocker:
        blocker.execute("lock table django_session")
        pages = open_pages()
        wait_for(lambda: blocker.execute(WAITING).fetchone()[0] >= 4)
        # The index has this to read at the moment when the pages go on, each with a connection in hand.
        blocker.execute("update dispatch_agent set skills = skills")
    assert [page.result().status_code for page in pages] == [200] * CROWD
