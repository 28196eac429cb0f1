from dispatch.models.access import ApiKey, Principal
from dispatch.models.agents import Agent, Familiarity, Instance, TrackRecord
from dispatch.models.alerts import Alert, Notice
from dispatch.models.blobs import Blob, BlobGrant
from dispatch.models.bulk import BulkChunk, BulkJob
from dispatch.models.capabilities import Capability, Routing, WeightChange
from dispatch.models.channels import Channel
from dispatch.models.probes import Probe
from dispatch.models.queue import Bucket, Family, Ready, Slot
from dispatch.models.system import IndexChange, Pulse, Tally, UpkeepRun, Worker
from dispatch.models.tasks import Attempt, Task, TaskState

__all__ = [
    "Agent",
    "Alert",
    "ApiKey",
    "Attempt",
    "Blob",
    "BlobGrant",
    "Bucket",
    "BulkChunk",
    "BulkJob",
    "Capability",
    "Channel",
    "Familiarity",
    "Family",
    "IndexChange",
    "Instance",
    "Notice",
    "Principal",
    "Probe",
    "Pulse",
    "Ready",
    "Routing",
    "Slot",
    "Tally",
    "Task",
    "TaskState",
    "TrackRecord",
    "UpkeepRun",
    "WeightChange",
    "Worker",
]
