import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.rules import search, tool_names
from dispatch.rules.search import Entry
from tests.support import wait_for

CATALOGUE = {
    "ticket.create": "Opens a support ticket. 创建工单",
    "ticket.close": "Closes a support ticket. 关闭工单",
    "order.refund": "Gives the customer's money back for an order. 订单退款",
    "email.send": "Sends an e-mail to a customer. 发送邮件",
    "摘要": "为长文档生成简短的总结",
    "text.summarize": "Shortens a document",
    "getWeatherForecast": "",
}
ENTRIES = {name: Entry(name, "", description) for name, description in CATALOGUE.items()}


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("create a ticket", "ticket.create"),
        ("tiket craete", "ticket.create"),
        ("closing tickets", "ticket.close"),
        ("I want to sned an emial", "email.send"),
        ("ＲＥＦＵＮＤ", "order.refund"),
        ("summary", "text.summarize"),
        ("wether", "getWeatherForecast"),
        ("帮我创建一个工单", "ticket.create"),
        ("关闭公单", "ticket.close"),
        ("退欵", "order.refund"),
        ("發送郵件", "email.send"),
        ("摘药", "摘要"),
        ("zhaiyao", "摘要"),
        ("摘", "摘要"),
        ("给客户发email", "email.send"),
    ],
)
def test_the_best_match(query, best):
    scores = search.rank(query, ENTRIES)
    assert max(scores, key=scores.get) == best and all(0 < score <= 1 for score in scores.values())


@pytest.mark.parametrize("query", ["xylophone", "the", "天气怎么样", "%", " ", "\x00"])
def test_what_is_unrelated_matches_nothing(query):
    assert search.rank(query, ENTRIES) == {}


@settings(derandomize=True, max_examples=200, database=None)
@given(st.sets(st.text("a._-文 ", min_size=1, max_size=5) | st.text(min_size=1, max_size=200), max_size=8))
def test_tool_names_are_allowed_distinct_and_reversible(names):
    names |= {tool_names.for_models(name) for name in names} | {tool_names.GET_TASK}
    for name in names:
        tool = tool_names.for_models(name)
        assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool) and tool_names.capability_of(tool, names) == name
    assert len({tool_names.for_mcp(name) for name in names} - {tool_names.GET_TASK}) == len(names)


def test_search_shows_what_the_key_may_call_with_or_without_agents(api, admin, name):
    for capability in (f"{name}.refund", f"other{name}.refund"):
        admin.ok("PUT", f"/capabilities/{capability}", {"description": "订单退款"})
    for query in ("refnud", "退款"):
        assert [item["name"] for item in api.ok("GET", "/discover", q=query)["items"]] == [f"{name}.refund"]
    for params in ({}, {"q": "a", "capability": "b"}, {"q": "a" * 501}):
        assert api.get("/discover", params=params).status_code == 422


def test_a_model_gets_definitions_and_its_calls_run_once(stack, api, admin, name, new_agent):
    agent, either = new_agent(), [{"required": ["text"]}, {"required": ["url"]}]
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    definition = {"name": f"{name}摘要", "input_schema": schema | {"anyOf": either}}
    api.register(name, [f"{name}.echo", f"{name}摘要"], agent.url, capabilities=[definition])
    plain, chinese = api.ok("GET", "/capabilities", format="anthropic")["items"]
    assert (plain["name"], plain["input_schema"]["type"]) == (f"{name}__echo", "object")
    assert chinese["input_schema"] == schema and "anyOf" in chinese["description"]
    function = {"name": chinese["name"], "description": chinese["description"], "parameters": schema}
    assert api.ok("GET", "/capabilities", format="openai")["items"][1] == {"type": "function", "function": function}
    call = {"url": f"/tools/{chinese['name']}?wait=20", "json": {"text": "x"}, "headers": {"Idempotency-Key": "call_1"}}
    first, again = api.post(**call), api.post(**call)
    assert (first.status_code, again.status_code, len(agent.deliveries)) == (201, 200, 1)
    assert (first.json()["target_capability"], first.json()["result"]) == (f"{name}摘要", {"echo": {"text": "x"}})
    assert api.ok("POST", f"/tools/{plain['name']}")["target_capability"] == f"{name}.echo"
    denied = stack.key(f"x{name}", call="nothing").post(**call)
    assert denied.status_code == 403 and "摘要" not in denied.json()["detail"]


def test_embeddings_find_what_shares_no_word(new_stack):
    pytest.importorskip("fastembed")
    admin = new_stack(workers=0, env={"REACH_EMBEDDING_MODEL": "Xenova/all-MiniLM-L6-v2"}).key("admin", admin=True)
    for capability, description in CATALOGUE.items():
        admin.ok("PUT", f"/capabilities/{capability}", {"description": description})
    assert admin.ok("GET", "/discover", q="tiket")["items"]  # by words, while the model loads
    assert not search.rank("reimburse the buyer", ENTRIES)
    found = wait_for(lambda: admin.ok("GET", "/discover", q="reimburse the buyer")["items"], 90)
    assert found[0]["name"] == "order.refund"
