"""The tables."""

from scheduler.models.accounts import Group, Token, User
from scheduler.models.alerts import Alert, AlertRule, JobAction
from scheduler.models.attempts import JobAttempt, TaskAttempt
from scheduler.models.changes import JobChange, JobRevision
from scheduler.models.cluster import Cluster, VirtualCluster
from scheduler.models.decisions import Preemption, Queue, WaitReason
from scheduler.models.devices import DeviceProfile
from scheduler.models.events import Event
from scheduler.models.folder_snapshots import FolderSnapshot
from scheduler.models.history import AuditEntry, QuotaSpan
from scheduler.models.idempotency import IdempotencyKey
from scheduler.models.installation import ElasticPool, Installation
from scheduler.models.jobs import Dependency, Job, JobArray, JobTag
from scheduler.models.marketplace import Template, TemplateTag
from scheduler.models.nodes import Node, NodeHold
from scheduler.models.notifications import Delivery, Notification, Subscription, Webhook
from scheduler.models.policy import UserLimit
from scheduler.models.readings import Monitor, Reading, UseSum
from scheduler.models.retention import Retention
from scheduler.models.storages import JobOutput, Storage
from scheduler.models.timed_moves import TimedMove

__all__ = [
    "Alert",
    "AlertRule",
    "AuditEntry",
    "Cluster",
    "Delivery",
    "Dependency",
    "DeviceProfile",
    "ElasticPool",
    "Event",
    "FolderSnapshot",
    "Group",
    "IdempotencyKey",
    "Installation",
    "Job",
    "JobAction",
    "JobArray",
    "JobAttempt",
    "JobChange",
    "JobOutput",
    "JobRevision",
    "JobTag",
    "Monitor",
    "Node",
    "NodeHold",
    "Notification",
    "Preemption",
    "Queue",
    "QuotaSpan",
    "Reading",
    "Retention",
    "Storage",
    "Subscription",
    "TaskAttempt",
    "Template",
    "TemplateTag",
    "TimedMove",
    "Token",
    "UseSum",
    "User",
    "UserLimit",
    "VirtualCluster",
    "WaitReason",
    "Webhook",
]
