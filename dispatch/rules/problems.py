"""Refusals that every interface reports under the same stable codes."""

from typing import Any

STATUS = {
    "invalid_json": 400,
    "invalid_host": 400,
    "invalid_http": 400,
    "unauthenticated": 401,
    "not_allowed": 403,
    "out_of_scope": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "task_id_conflict": 409,
    "already_final": 409,
    "stale_attempt": 409,
    "confirmation_required": 409,
    "wrong_state": 409,
    "claimed": 409,
    "parent_cancelled": 409,
    "edit_conflict": 409,
    "too_large": 413,
    "context_too_large": 413,
    "invalid_request": 422,
    "capability_not_found": 422,
    "payload_invalid": 422,
    "depth_exceeded": 422,
    "storm_budget_exceeded": 422,
    "endpoint_not_allowed": 422,
    "rate_limited": 429,
    "internal_error": 500,
    "unavailable": 503,
}


class Problem(Exception):
    """`detail` names the field and the mend; `extra` adds members to the problem document."""

    def __init__(self, code: str, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.audited = False
        self.code, self.detail, self.extra, self.status = code, detail, extra, STATUS[code]

    def document(self) -> dict[str, Any]:
        """The RFC 9457 form."""
        title = self.code.replace("_", " ").capitalize()
        head = {"type": f"urn:agent-reach:{self.code}", "title": title, "status": self.status}
        return {**head, "code": self.code, "detail": self.detail, **self.extra}
