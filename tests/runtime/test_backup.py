import stat

from tests.support.installation import only_error


def test_a_backup_of_a_running_service_restores_elsewhere(new_installation, new_agent, tmp_path):
    backup, agent = tmp_path / "backup.tar", new_agent()
    original = new_installation()
    original.start()
    admin = original.admin()
    secret = admin.register("echo", ["echo", "pay"], agent.url)["signing_secret"]
    finished = admin.run("echo", {"amount": 10**30, "text": "退款"})
    waiting = admin.submit("pay", run_at="2100-01-01T00:00:00Z")
    assert original.reach("backup", backup).returncode == 0
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    original.close()
    assert "already holds a database" in only_error(original.reach("restore", backup))

    copy = new_installation(REACH_PORT=original.env["REACH_PORT"])
    (tmp_path / "cut.tar").write_bytes(backup.read_bytes()[:20_000])
    assert "not a complete backup" in only_error(copy.reach("restore", tmp_path / "cut.tar"))
    assert "may have run since the backup: pay." in copy.reach("restore", backup).stdout
    copy.start()

    assert admin.task(finished) == finished
    assert admin.task(waiting)["status"] == "pending"
    assert admin.ok("GET", "/capabilities/pay")["paused"]
    assert admin.register("echo", ["echo"], agent.url)["signing_secret"] == secret
    assert admin.run("echo")["status"] == "succeeded"
    assert copy.reach("audit", "verify").returncode == 0
