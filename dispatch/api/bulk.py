"""Bulk actions."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from dispatch.api.messages import Request
from dispatch.api.routes import Page, SerialPaging, route, serial_page
from dispatch.models import BulkJob
from dispatch.services import bulk


class BulkView(Struct):
    id: int
    action: str
    status: str
    actor: str
    note: str
    filter: dict[str, Any]
    total: int
    done: int
    skipped: int
    skips: dict[str, Any]
    created_at: datetime
    finished_at: datetime | None


def _view(job: BulkJob) -> BulkView:
    return BulkView(*(getattr(job, name) for name in BulkView.__struct_fields__))


@route("POST", "bulk", who="admin", status=202)
def start_bulk_job(request: Request, body: bulk.Order) -> BulkView:
    """Start an action on every task that matches now. Tasks that need confirmation are skipped."""
    return _view(bulk.start(request.principal.name, body))


@route("GET", "bulk", who="admin")
def list_bulk_jobs(request: Request, query: SerialPaging) -> Page[BulkView]:
    """List bulk jobs, newest first."""
    jobs, cursor = bulk.page(query.cursor, query.limit)
    return serial_page([_view(job) for job in jobs], cursor)


@route("GET", "bulk/<int:job_id>", who="admin")
def get_bulk_job(request: Request, job_id: int) -> BulkView:
    """Read a bulk job's progress or result."""
    return _view(bulk.find(job_id))


@route("POST", "bulk/<int:job_id>/stop", who="admin")
def stop_bulk_job(request: Request, job_id: int) -> BulkView:
    """Stop a bulk job. What it has done stays done."""
    return _view(bulk.stop(request.principal.name, job_id))
