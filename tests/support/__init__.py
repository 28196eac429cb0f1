"""Real servers, processes and agents for tests. The fixtures are in `fixtures`."""

from tests.support.agent import Delivery, FakeAgent, Reply
from tests.support.client import Client
from tests.support.stack import Stack, clean_environment, free_port
from tests.support.waiting import wait_for

__all__ = ["Client", "Delivery", "FakeAgent", "Reply", "Stack", "clean_environment", "free_port", "wait_for"]
