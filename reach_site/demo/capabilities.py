"""The contracts that the sample agents declare, and the policies that an admin would add."""

from reach_site.demo.client import Json


def _capability(name: str, description: str, side_effect: bool, **fields: str) -> Json:
    properties = {field: {"type": kind} for field, kind in fields.items()}
    schema = {"type": "object", "properties": properties, "required": list(fields)}
    return {"name": name, "description": description, "side_effect": side_effect, "input_schema": schema}


ANALYSE = _capability("intent.analyse", "Work out what a customer wants.", False, message="string", order="string")
TICKET = _capability("ticket.create", "Open a support ticket.", True, order="string", intent="string")
NOTIFY = _capability("customer.notify", "Send a customer a message.", True, order="string", content="string")
REFUND = _capability("refund.issue", "Pay money back for an order.", True, order="string", amount="number")
SUMMARISE = _capability("text.summarise", "Shorten a text to its main point. 文本摘要", False, text="string")
KEYWORDS = _capability("text.keywords", "Pick out the key words of a text.", False, text="string")
EXTRACT = _capability("invoice.extract", "Read the total from an invoice.", False, file="string")

POLICIES: dict[str, Json] = {
    "refund.issue": {"requires_approval": True},
    "customer.notify": {"rate_limit": {"qps": 20, "burst": 40}},
    "text.summarise": {"timeout_ms": 10_000, "max_attempts": 4},
    "text.keywords": {"no_agent_timeout_ms": 5000},  # Its only agent comes and goes.
    "contract.review": {"description": "Check a contract. No agent offers this.", "no_agent_timeout_ms": 2000},
}
