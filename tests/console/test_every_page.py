"""Follows links and dialog buttons to every page, on data whose every name is markup."""

from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from django.urls import Resolver404, resolve
from django.utils.timezone import now

from dispatch.console.views import routes
from dispatch.models import Alert
from tests.support import Reply, wait_for

AXE = (Path(__file__).parent / "vendor" / "axe.min.js").read_text()
MARKUP = "\"'><img src=x id=injected>{{7}}%s?#摘"
DOWNLOADS = ("export", "json")
LOOK = """async () => {
    const rules = { runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], resultTypes: ["violations"] };
    const { violations, incomplete } = await axe.run(document.querySelector("dialog[open]") ?? document, rules);
    // Whether axe can tell the contrast of a link that has only its colour depends on the layout of the moment.
    violations.push(...incomplete.filter(({ id }) => id === "link-in-text-block"));
    return [
        ...violations.filter(({ impact }) => ["serious", "critical"].includes(impact))
            .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)}`),
        ...(document.getElementById("injected") ? ["markup became an element"] : []),
        ...(document.documentElement.scrollWidth > innerWidth ? ["wider than the screen"] : []),
    ];
}"""
LEADS = """() => [...document.querySelectorAll("a[href^='/'], button[hx-get]")]
    .filter(lead => lead.checkVisibility())
    .map(lead => [lead.getAttribute("href") ?? lead.getAttribute("hx-get"), lead.matches("button")])"""


@pytest.fixture
def awkward(stack, admin, name, new_agent):
    """The path of a task that waits for an operator, with markup in each of its fields."""
    text = f"!{name}{MARKUP}"
    caller = stack.key(text, call=["!*", MARKUP], serve="!*")
    schema = {"type": "object", "properties": {MARKUP: {"description": MARKUP}}}
    definition = {"name": text, "description": MARKUP, "input_schema": schema, "tags": [MARKUP]}
    agent = new_agent(Reply({"error": MARKUP}, status=500))
    caller.register(text, [text], agent.url, tags=[MARKUP], instance_id=MARKUP, capabilities=[definition])
    fields = {
        "task_id": text,
        "trace_id": text,
        "business_key": text,
        "context": {MARKUP: 1},
        "metadata": {"a": MARKUP},
    }
    assert caller.run(text, {MARKUP: MARKUP}, **fields)["status"] == "manual"
    caller.post("/tasks", json={"target_capability": f"{text}s", "payload": {}})
    admin.ok("PUT", f"/capabilities/{quote(text)}", {"weights": {"affinity": 0.4}})
    job = admin.ok("POST", "/bulk", {"action": "claim", "note": MARKUP, "filter": {"capability": text}})
    wait_for(lambda: admin.ok("GET", f"/bulk/{job['id']}")["finished_at"])
    findings = {"soft_timeouts": MARKUP}  # of another capability, or the parked task would reopen the alert
    Alert.objects.create(capability=MARKUP, rule="soft_timeouts", findings=findings, opened_at=now(), cleared_at=now())
    return quote(text)


def route_of(url):
    try:
        return resolve(urlsplit(url).path).func
    except Resolver404:
        return None


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "screen",
    [{"color_scheme": "light"}, {"color_scheme": "dark", "locale": "zh-CN", "viewport": {"width": 375, "height": 700}}],
    ids=["light-desktop", "dark-phone-chinese"],
)
def test_every_page_is_accessible_fits_the_screen_and_keeps_markup_as_text(visit, awkward, screen):
    page = visit("/account/", **screen)
    page.context.add_init_script(AXE)
    lists = ("/agents/?q=", "/access/?q=", "/capabilities/?q=", "/routing/?capability=", "/queue/?capability=")
    filtered = (*lists, "/tasks/?capability=", "/audit/?capability=", "/jump/?q=")
    starts = ["/", "/login/", "/nowhere/", f"/tasks/{awkward}/", *(path + awkward for path in filtered)]
    seen, faults, waiting = set(map(route_of, starts)), [], starts

    def look(where):
        faults.extend(f"{where}: {fault}" for fault in page.evaluate(LOOK))

    for url in waiting:
        assert page.goto(url).status == (404 if url == "/nowhere/" else 200), url
        look(url)
        for lead, is_dialog in page.evaluate(LEADS):
            if route_of(lead) in seen or urlsplit(lead).path.rstrip("/").endswith(DOWNLOADS):
                continue
            seen.add(route_of(lead))
            if is_dialog:
                page.evaluate("url => htmx.ajax('GET', url, '#modal')", lead)
                page.locator("#modal[open]").wait_for()
                look(lead)
                page.keyboard.press("Escape")
            else:
                waiting.append(lead)

    assert faults == []
    missed = {route.pattern for route in routes if route.method == "GET" and route.view not in seen}
    # These answer inside a form, or need a selection; other tests open them.
    assert {path for path in missed if not path.rstrip("/").endswith(DOWNLOADS)} <= {"routing/preview/"}
