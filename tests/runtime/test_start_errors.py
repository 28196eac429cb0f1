import socket

import pytest

from tests.support import Reply
from tests.support.installation import only_error

SECRET = "0123456789abcdef" * 4


@pytest.mark.parametrize("command", ["up", "web"])
def test_a_taken_port_is_named_even_if_its_owner_would_share_it(new_installation, command):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        line = only_error(new_installation(REACH_PORT=port).reach(command))
    assert f"127.0.0.1:{port}" in line and "REACH_PORT" in line


def test_a_failed_download_says_what_else_to_do(new_installation, new_agent, tmp_path):
    mirror = new_agent(Reply(status=404))
    failed = new_installation(REACH_CACHE_DIR=tmp_path, REACH_CONDA_CHANNEL=f"{mirror.url}channel").reach("up")

    _progress, line = failed.stderr.splitlines()
    assert failed.returncode == 1
    assert "Could not download" in line and "DATABASE_URL" in line


@pytest.mark.parametrize(
    ("variable", "value", "expected"),
    [
        ("REACH_PORT", "eighty", "REACH_PORT must be a whole number"),
        ("REACH_PUBLIC_URL", "reach.example.com", "begins with http:// or https://"),
        ("REACH_ENDPOINT_ALLOW", "10.0.0.0/8, nowhere", "'nowhere'"),
        ("REACH_SECRET_KEY", "short", "at least 32 characters"),
        ("DATABASE_URL", "postgresql://localhost/reach", "set REACH_SECRET_KEY"),
    ],
)
def test_a_bad_variable_is_named(new_installation, variable, value, expected):
    assert expected in only_error(new_installation(**{variable: value}).reach("up"))


def test_an_unreachable_database_is_named_without_its_password(new_installation):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://reach:hunter2@127.0.0.1:{closed.getsockname()[1]}/reach"
        line = only_error(new_installation(DATABASE_URL=url, REACH_SECRET_KEY=SECRET).reach("up"))
    assert "Cannot connect to Postgres" in line and "hunter2" not in line
