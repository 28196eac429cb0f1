from playwright.sync_api import expect

from dispatch.rules.policy import Weights
from dispatch.rules.scoring import Scored, Signals, score
from dispatch.rules.what_if import winner


def test_a_weight_change_is_previewed_moves_traffic_and_rolls_back(visit, api, name, new_agent):
    api.register(f"{name}-skilled", [name, f"{name}.extra"], new_agent().url, load_level=0.6)
    api.register(f"{name}-idle", [name], new_agent().url)

    def served_by():
        return api.run(name, skills=[f"{name}.extra"])["agent_id"].removeprefix(f"{name}-")

    assert [served_by() for _ in range(3)] == ["skilled"] * 3
    page = visit(f"/routing/?capability={name}&scope=capability")
    expect(page.locator("#scores tbody b")).to_have_text(["90.0", "72.0"])
    page.get_by_label("Availability").fill("1")
    expect(page.locator("#preview")).to_contain_text("3 of the last 3 decisions would have gone to another agent")
    assert served_by() == "skilled"

    page.get_by_role("button", name="Save weights").click()
    expect(page.locator("#scores tbody b")).to_have_text(["160.0", "100.0"])
    assert served_by() == "idle"

    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#history tr")).to_have_count(2)
    assert served_by() == "skilled"


def test_two_admins_cannot_overwrite_each_other(visit, api, admin, name):
    api.register(name, [name])
    page = visit(f"/routing/?capability={name}&scope=capability")
    admin.ok("PUT", f"/capabilities/{name}", {"weights": {"affinity": 0.9}})
    page.get_by_label("Affinity").fill("0.1")
    page.get_by_role("button", name="Save weights").click()
    expect(page.get_by_role("alert")).to_contain_text("Someone else changed this")
    expect(page.get_by_label("Affinity")).to_have_value("0.1")
    assert admin.ok("GET", f"/capabilities/{name}")["weights"]["affinity"] == 0.9

    with page.expect_response("**/routing/preview/*affinity=0.2*"):
        page.get_by_label("Affinity").fill("0.2")
    expect(page.get_by_role("alert")).to_contain_text("Someone else changed this")
    page.get_by_role("alert").evaluate("note => note.id = 'first-refusal'")
    page.get_by_role("button", name="Save weights").click()
    expect(page.locator("#first-refusal")).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(1)


def test_rolling_back_restores_a_partial_override(visit, api, admin, name):
    api.register(name, [name])
    admin.ok("PUT", f"/capabilities/{name}", {"weights": {"affinity": 0.9}})
    before = admin.ok("GET", f"/capabilities/{name}")["weights"]
    admin.ok("PUT", f"/capabilities/{name}", {"weights": {"availability": 7}})
    page = visit(f"/routing/?capability={name}")
    page.get_by_role("button", name="Roll back").first.click()
    expect(page.locator("#history tr")).to_have_count(3)
    assert admin.ok("GET", f"/capabilities/{name}")["weights"] == before


def test_the_preview_keeps_ties_and_choices_that_were_not_by_score():
    familiar = Scored.of(Signals("familiar", 1, 10, 0.4, 0), Weights(), score)
    stranger = Scored.of(Signals("stranger", 1, 0, 0.1, 0), Weights(), score)
    assert winner([stranger, familiar], Weights(), score) == "stranger"
    assert winner([stranger, familiar], Weights(affinity=0.3), score) == "stranger"
    assert winner([stranger, familiar], Weights(affinity=0.31), score) == "familiar"
    assert winner([familiar, stranger], Weights(availability=9), score) == "familiar"
