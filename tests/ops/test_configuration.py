from pathlib import Path

import pytest

from audit.models import Entry
from dispatch.models import Agent, Capability, Principal, Routing
from dispatch.rules.problems import Problem
from dispatch.services.configuration import apply
from dispatch.services.exporting import export
from reach_site.child import Child
from tests.support import wait_for
from tests.support.stack import reach_command

SAMPLES = [
    (name, (Path(__file__).parent / "samples" / name).read_bytes()) for name in ("service.yaml", "operations.yaml")
]


def policy(name):
    return Capability.objects.get(name=name).policy(Routing.current().settings)


def test_each_key_takes_effect_and_the_later_file_wins(fresh_db):
    report = apply("test", SAMPLES)
    assert Routing.current().overrides == {
        "scan_interval_seconds": 12,
        "strategy": "weighted_score",
        "weights": {"skill_match": 0.6, "affinity": 0.25},
        "read_max_attempts": 6,
        "write_max_attempts": 1,
        "backoff_base_ms": 80,
        "backoff_cap_ms": 900,
        "context_enabled": False,
        "context_max_kb": 16,
        "context_ttl_seconds": 45,
        "fallback_agent_id": "night_shift",
        "timeout_ms": 1500,
        "heartbeat_interval_seconds": 3,
        "suspect_after_missed": 4,
        "dead_after_missed": 6,
        "channel_priority": ["chat", "mail"],
        "fallback_allowlist": ["notify.send"],
    }
    track = policy("parcel.track")
    assert (track.timeout_ms, track.max_attempts, track.rate_limit.burst) == (400, 6, 9)
    assert track.input_schema == {
        "type": "object",
        "properties": {
            "code": {"type": "string", "description": "the tracking code", "maxLength": 12},
            "since": {"type": "string", "default": "2026-01-31"},
        },
        "required": ["code"],
    }
    assert Principal.objects.get(name="shop").tenant == "acme"
    assert Agent.objects.get().credentials == {"Authorization": "Bearer sample-credential"}
    assert "service.yaml, line 1: `server.port` belongs to the environment: set REACH_PORT." in report.notes
    assert "routing.timeout_ms: default -> 1500" in report.changes
    assert "sample-credential" not in str(report)
    entries = Entry.objects.count()
    assert apply("test", SAMPLES).changes == []
    assert Entry.objects.count() == entries


def test_an_export_rebuilds_the_configuration(fresh_db):
    apply("test", SAMPLES)
    exported = export()
    assert "查询包裹" in exported
    assert apply("test", [("export", exported.encode())]).changes == []
    for model in Agent, Capability, Principal:
        model.objects.all().delete()
    Routing.objects.update(overrides={})
    apply("test", [("export", exported.encode())])
    assert export() == exported
    assert policy("parcel.quote").side_effect is False


def test_a_dry_run_and_a_late_refusal_change_nothing(fresh_db):
    before = export()
    assert apply("test", SAMPLES, dry_run=True).changes
    with pytest.raises(Problem, match=r"last, line 2: `agents\.x`.*http or https"):
        apply("test", [*SAMPLES, ("last", b"agents:\n  x: {endpoint: 'ftp://127.0.0.1', skills: [x]}")])
    with pytest.raises(Problem, match=r"last, line 2: `capabilities\.z`.*itself"):
        apply("test", [*SAMPLES, ("last", b"capabilities:\n  z: {fallback: [z]}")])
    assert (export(), Entry.objects.count()) == (before, 0)


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("retry:\n  base_ms: 1\nrouteing: {}", 3, "did you mean `routing`"),
        ("server:\n  prot: 1", 2, "did you mean `port`"),
        ("routing:\n  weights:\n    affinity: 1\n    luck: 2", 4, "unknown field `luck`"),
        ("rate_limits:\n  a:\n    burst: 1\n    qps: fast", 4, "Expected `float`"),
        ("tools:\n  - name: a\n    params:\n      x:\n        maxLenght: 3", 5, "`maxLength`"),
        ("tools:\n  - name: a\n    params:\n      x: {type: text}", 4, "JSON Schema"),
        ("tools:\n  - name: a\n  - name: a", 3, "twice"),
        ("tools:\n  - description: a", 2, "`name` is missing"),
        ("tools:\n  - name: a\n    side_effect: no", 3, "Expected `bool`"),
        ("timeouts:\n  a: 1\n  a: 2", 3, "duplicate key"),
        ("timeouts:\n  a:\n", 2, "value is missing"),
        ("timeouts:\n\ta: 1", 2, "not tabs"),
        ("timeouts:\n  a:\xa01\n  b: 2", 3, "no-break spaces"),
        ("timeouts:\n  a: '1'", 2, "remove the quotes"),
        ("timeouts:\n  a：1", 1, "`key: value`"),
        ("agents:\n  a:\n    credentials: {X-Key: {env: HOME}}", 3, "Only the `reach apply` command"),
        ("agents:\n  a:\n    credentials:\n      X: hush-1\n      X: hush-2", 5, "duplicate key"),
    ],
)
def test_an_error_names_its_line(db, text, line, said):
    with pytest.raises(Problem) as refusal:
        apply("test", [("f.yaml", text.encode())])
    assert refusal.value.detail.startswith(f"f.yaml, line {line}: ")
    assert said in refusal.value.detail
    assert "hush" not in refusal.value.detail


def test_files_read_the_same_however_they_were_saved(fresh_db):
    apply("test", SAMPLES[:1])
    text = SAMPLES[0][1].decode()
    for saved in text.encode("utf-8-sig"), text.encode("utf-16"), f"---\n{text}---\n".replace("\n", "\r\n").encode():
        assert apply("test", [("saved", saved)]).changes == []
    with pytest.raises(Problem, match=r"line 13: .*save the file as UTF-8"):
        apply("test", [("saved", text.encode("gbk"))])
    with pytest.raises(Problem, match="refers to itself"):
        apply("test", [("saved", b"tools: &a [*a]")])


def test_anchors_nulls_and_credentials_from_the_environment(fresh_db):
    text = """
        capabilities:
          a: &base {timeout_ms: 5, max_attempts: 9}
          b: {<<: *base, timeout_ms: 6}
        agents:
          - {agent_id: t, endpoint: "http://127.0.0.1:9", skills: [a], credentials: {X-Key: {env: KEY}}}
    """
    apply("test", [("f", text.encode())], environ={"KEY": "one"})
    assert (policy("b").timeout_ms, policy("b").max_attempts) == (6, 9)
    assert apply("test", [("f", text.encode())], environ={"KEY": "two"}).changes == ["agents.t.credentials: changed"]
    assert apply("test", [("f", b"timeouts: {b: null}")]).changes == ["capabilities.b.timeout_ms: 6 -> default"]


def test_watch_applies_edits_and_keeps_the_last_good_one(stack, admin, name, tmp_path):
    def timeout():
        return admin.get(f"/capabilities/{name}").json().get("timeout_ms")

    file = tmp_path / "live.yaml"
    file.write_text(f"timeouts: {{{name}: 100}}")
    with Child("watch", reach_command("apply", str(file), "--watch"), stack.env, tmp_path / "log") as watch:
        wait_for(lambda: timeout() == 100)
        file.write_text(f"timeouts: {{{name}: 200}}\nnonsense: 1")
        wait_for(lambda: "line 2" in watch.output())
        file.unlink()
        wait_for(lambda: "Cannot read" in watch.output())
        assert timeout() == 100
        file.write_text(f"timeouts: {{{name}: 300}}")
        wait_for(lambda: f"capabilities.{name}.timeout_ms: 100 -> 300" in watch.output())
    assert f"{name}:\n    timeout_ms: 300" in stack.reach("export").stdout


def test_the_api_applies_for_admins_only(admin, api, name):
    text = f"timeouts: {{{name}: 100}}"
    assert api.post("/configuration", content=text).status_code == 403
    assert f"capabilities.{name}: created" in admin.post("/configuration?dry_run=true", content=text).json()["changes"]
    assert admin.get(f"/capabilities/{name}").status_code == 404
    admin.post("/configuration", content=text)
    assert admin.ok("GET", f"/capabilities/{name}")["timeout_ms"] == 100
