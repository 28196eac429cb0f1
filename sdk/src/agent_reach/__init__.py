"""Call capabilities on an Agent-Reach service, and serve them."""

from agent_reach.agent import Agent
from agent_reach.async_client import AsyncAgentReachClient
from agent_reach.client import AgentReachClient
from agent_reach.delivery import Delivery, current_task
from agent_reach.errors import (
    ApiError,
    BadSignature,
    CapabilityNotFound,
    Conflict,
    InvalidRequest,
    NoResult,
    NotAllowed,
    NotFound,
    NotJSON,
    PayloadInvalid,
    RateLimited,
    ReachError,
    Reject,
    Retry,
    TaskFailed,
    TaskUnfinished,
    TooLarge,
    Unauthenticated,
    Unavailable,
)
from agent_reach.signatures import verify_signature
from agent_reach.task import Attempt, Task

__all__ = [
    "Agent",
    "AgentReachClient",
    "ApiError",
    "AsyncAgentReachClient",
    "Attempt",
    "BadSignature",
    "CapabilityNotFound",
    "Conflict",
    "Delivery",
    "InvalidRequest",
    "NoResult",
    "NotAllowed",
    "NotFound",
    "NotJSON",
    "PayloadInvalid",
    "RateLimited",
    "ReachError",
    "Reject",
    "Retry",
    "Task",
    "TaskFailed",
    "TaskUnfinished",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "current_task",
    "verify_signature",
]
