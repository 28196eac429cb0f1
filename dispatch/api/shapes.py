"""Types that only document, for replies and bodies that no struct of ours describes."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from dispatch.rules.problems import STATUS
from dispatch.rules.values import Strict

REFERENCE = "#/components/schemas/{name}"
referenced: set[type[Struct]] = set()


class Problem(Struct):
    """As in RFC 9457. Some codes add members, such as `errors` or `limit`."""

    status: int
    code: Annotated[str, Meta(extra_json_schema={"enum": list(STATUS)})]
    detail: str


def any_of(*kinds: type[Struct]) -> Meta:
    """msgspec has no union of structs without a tag."""
    referenced.update(kinds)
    options = [{"$ref": REFERENCE.format(name=kind.__name__)} for kind in kinds]
    return Meta(extra_json_schema={"anyOf": options})


def in_effect(kind: type[Struct], **further: Any) -> type[Struct]:
    """Every field is there, and none has a default: other settings may supply it."""
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)} | further
    return msgspec.defstruct(kind.__name__, list(fields.items()))


def changes_to(kind: type[Struct], **further: Any) -> type[Struct]:
    """Every field may be left out, or be null to reset it."""
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)} | further
    return msgspec.defstruct(
        f"{kind.__name__}Changes",
        [(name, own | None | UnsetType, UNSET) for name, own in fields.items()],
        bases=(Strict,),
    )
