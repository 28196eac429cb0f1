"""Who is eligible, and who wins."""

from tests.core.checks import refusal, standing
from tests.support import Reply, wait_for


def eligible(api, name):
    return [item["agent_id"] for item in api.ok("GET", "/discover", capability=name)["items"]]


def test_familiarity_loses_to_a_lighter_load_until_the_weights_change(api, name, policy, serve):
    familiar = serve(load_level=0.4)
    for _ in range(10):
        api.run(name)
    stranger = serve(load_level=0.1)
    scores = lambda: {i["agent_id"]: i["score"] for i in api.ok("GET", "/discover", capability=name)["items"]}  # noqa: E731
    wait_for(lambda: scores() == {stranger.id: 87, familiar.id: 84})
    assert api.run(name)["agent_id"] == stranger.id

    policy(weights={"affinity": 0.9})

    wait_for(lambda: api.run(name)["agent_id"] == familiar.id)


def test_wanted_skills_count_but_are_not_required(api, name, serve):
    serve()
    versatile = serve(skills=[name, f"{name}.extra"])
    assert api.run(name, skills=[f"{name}.extra", "absent"])["agent_id"] == versatile.id


def test_health_follows_heartbeats(api, name, serve):
    quiet, steady = serve(heartbeat_interval=1), serve()
    health = lambda: api.ok("GET", f"/agents/{quiet.id}")["health"]  # noqa: E731
    wait_for(lambda: health() == "suspect")
    assert eligible(api, name) == [steady.id]
    wait_for(lambda: health() == "dead")
    api.ok("POST", f"/agents/{quiet.id}/heartbeat")
    assert health() == "healthy"


def test_leaving_and_ownership(api, stack, name, serve):
    agent, stranger = serve(), stack.key(serve=["*"])
    taken = {"agent_id": agent.id, "skills": [name]}
    assert refusal(stranger.post(f"/agents/{agent.id}/heartbeat")) == (403, "not_allowed")
    assert api.delete(f"/agents/{agent.id}").status_code == 204
    assert refusal(api.post(f"/agents/{agent.id}/heartbeat")) == (404, "not_found")
    assert refusal(stranger.post("/agents", json=taken)) == (403, "not_allowed")
    assert eligible(api, name) == []


def test_replicas_add_up_and_outlive_each_other(api, name, new_agent):
    url = new_agent().url
    for replica, slots in (("a", 2), ("b", 3)):
        api.register(name, [name], url, instance_id=replica, max_concurrency=slots)
    assert api.ok("GET", f"/agents/{name}")["max_concurrency"] == 5
    api.delete(f"/agents/{name}?instance_id=b")
    assert api.ok("GET", f"/agents/{name}")["max_concurrency"] == 2
    assert api.run(name)["status"] == "succeeded"


def test_a_standby_serves_only_when_the_first_tier_cannot(api, admin, name, serve):
    standby, main = serve(tier=1), serve(load_level=0.9)
    assert api.run(name)["agent_id"] == main.id
    admin.ok("POST", f"/agents/{main.id}/drain")
    assert api.run(name)["agent_id"] == standby.id


def test_versions(api, name, policy, serve):
    one, two = serve(skills=[f"{name}@1"]), serve(skills=[f"{name}@2"])
    assert api.run(name, version="2")["agent_id"] == two.id
    policy(default_version="2")
    assert (api.run(name)["agent_id"], two.deliveries[-1]["version"]) == (two.id, "2")
    assert api.run(name, version="1")["agent_id"] == one.id


def test_a_canary_gets_its_share_whatever_its_score(api, name, serve):
    canary, main = serve(traffic_percent=20, max_concurrency=1000), serve(load_level=0.9, max_concurrency=1000)
    api.ok("POST", "/tasks/batch", {"tasks": [{"target_capability": name, "payload": {}}] * 400})
    wait_for(lambda: len(canary.deliveries) + len(main.deliveries) == 400)
    assert 35 < len(canary.deliveries) < 130  # five standard deviations around 80


def test_the_breaker_opens_and_a_trial_closes_it(api, name, policy, serve):
    policy(side_effect=False, max_attempts=1, on_exhausted="fail")
    agent = serve().script(*[Reply(status=400)] * 2, *[Reply(status=500)] * 5)
    for _ in range(7):
        assert api.ok("GET", f"/agents/{agent.id}")["open_breakers"] == []
        api.run(name)
    assert (api.ok("GET", f"/agents/{agent.id}")["open_breakers"], eligible(api, name)) == ([name], [])

    assert api.run(name)["status"] == "succeeded"

    assert agent.deliveries[-1].at - agent.deliveries[-2].at >= 4.9
    (entry,) = api.ok("GET", "/discover", capability=name)["items"]
    assert entry["parts"]["reliability"] < 0


def test_only_an_admin_takes_side_effects_back(api, name, policy, serve):
    def declared(side_effect, **fields):
        serve(capabilities=[{"name": name, "side_effect": side_effect, **fields}])
        return api.ok("GET", f"/capabilities/{name}")

    assert [declared(value)["side_effect"] for value in (False, True, False)] == [False, True, True]
    policy(side_effect=False, timeout_ms=1234)
    after = declared(True, timeout_ms=1, description="Theirs")
    assert (after["side_effect"], after["timeout_ms"], after["description"]) == (False, 1234, "Theirs")


def test_a_stale_revision_is_refused(admin, name, policy):
    seen = policy()["revision"]
    policy(paused=True)
    assert refusal(admin.put(f"/capabilities/{name}", json={"paused": False, "revision": seen})) == (
        409,
        "edit_conflict",
    )
    assert refusal(admin.put("/routing", json={"weights": {"skil": 1}})) == (422, "invalid_request")


def test_fallbacks_respect_the_allow_list_and_their_own_schema(api, admin, name, policy, serve, stack, new_agent):
    forbidden, strict, good = f"x{name}", f"{name}.strict", f"{name}.good"
    outsider = new_agent()
    stack.key(serve=["*"]).register(forbidden, [forbidden], outsider.url)
    picky, willing = serve(skills=[strict]), serve(skills=[good])
    policy(strict, input_schema={"required": ["never"]})
    policy(no_agent_timeout_ms=0, fallback=[forbidden, strict, good])

    task = api.run(name)

    assert (task["status"], task["agent_id"], task["fallback_path"]) == ("succeeded", willing.id, [name, good])
    assert outsider.deliveries == picky.deliveries == []
    assert willing.deliveries[0]["target_capability"] == good


def test_after_its_fallbacks_a_task_is_parked_for_its_first_cause(api, name, policy, serve):
    serve(Reply(status=500))
    policy(f"{name}.empty", no_agent_timeout_ms=0)
    policy(side_effect=False, max_attempts=1, fallback=[f"{name}.empty"])
    task = api.run(name)
    assert (standing(task), task["capability"]) == (("manual", "attempts_exhausted"), name)


def prefer_busy(signals, weights):
    from dispatch.rules.scoring import Parts

    return Parts(0, 0, 100 * signals.load, 0)


def test_global_weights_and_a_replaced_scorer(new_stack, name, new_agent):
    stack = new_stack(env={"REACH_SCORER": "tests.core.test_routing.prefer_busy"})
    api = stack.key(admin=True)
    for load in (0.1, 0.8):
        api.register(f"at-{load}", [name], new_agent().url, load_level=load)
    assert api.run(name)["agent_id"] == "at-0.8"
    api.ok("PUT", "/routing", {"weights": {"affinity": 0.4}})
    weights = api.ok("PUT", "/routing", {"weights": {"reliability": 0}})["weights"]
    assert weights == {"skill_match": 0.5, "affinity": 0.4, "availability": 0.3, "reliability": 0}
