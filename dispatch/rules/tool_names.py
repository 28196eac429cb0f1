"""Capability names in the alphabets that models and MCP allow. No two capabilities share a tool name."""

import functools
import re
from collections.abc import Iterable

from anyascii import anyascii

from dispatch.rules import documents

GET_TASK, CANCEL_TASK = "reach_get_task", "reach_cancel_task"
_FOR_MODELS = re.compile(r"[A-Za-z0-9_-]{1,64}")
_FOR_MCP = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_RESERVED = re.compile(rf"{GET_TASK}|{CANCEL_TASK}|.*--[0-9a-f]{{16}}")


@functools.lru_cache(maxsize=16384)
def for_models(capability: str) -> str:
    """`ticket.create` becomes `ticket__create`. A name that cannot be read back that way gets a digest."""
    name = capability.replace(".", "__")
    if _FOR_MODELS.fullmatch(name) and name.replace("__", ".") == capability and not _RESERVED.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "_", anyascii(capability)).strip("_")[:46] or "tool"
    return f"{readable}--{documents.digest(capability)[:16]}"


def for_mcp(capability: str) -> str:
    return (
        capability if _FOR_MCP.fullmatch(capability) and not _RESERVED.fullmatch(capability) else for_models(capability)
    )


def capability_of(tool: str, known: Iterable[str]) -> str:
    """The reverse of `for_models`. `known` is read only for a name with a digest."""
    if _RESERVED.fullmatch(tool):
        return next((capability for capability in known if for_models(capability) == tool), tool)
    return tool.replace("__", ".")
