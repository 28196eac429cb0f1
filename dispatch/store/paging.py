from typing import TypeVar

from django.db.models import Model, QuerySet

Row = TypeVar("Row", bound=Model)


def newest_first(rows: QuerySet[Row], before: int | None, limit: int) -> tuple[list[Row], int | None]:
    """A page of rows whose key is a serial number, and the `before` of the next page."""
    found = list((rows if before is None else rows.filter(pk__lt=before)).order_by("-pk")[: limit + 1])
    return found[:limit], found[limit - 1].pk if len(found) > limit else None
