"""Who may connect to a task's SSH, Jupyter or TensorBoard, and where those listen."""

import socket
from asyncio import get_running_loop, timeout
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from django.conf import settings
from django.db.models import QuerySet

from scheduler.core.states import Phase
from scheduler.formats.builtins import Builtin
from scheduler.models import Job, TaskAttempt, User
from scheduler.plugins.hooks import services_of
from scheduler.plugins.progress import Progress, progress_in
from scheduler.services.errors import Forbidden, Refused
from scheduler.services.plugins import credentials_of
from scheduler.services.stores import log_store

TITLES = {Builtin.JUPYTER: "Jupyter", Builtin.TENSORBOARD: "TensorBoard", Builtin.SSH: "SSH"}
_CONNECT_SECONDS = 10


class NotServed(Refused):
    """The task has no such service, or is not running."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    task: TaskAttempt
    service: Builtin
    port: int
    host_tag: str = field(repr=False)
    token: str = field(repr=False)

    @property
    def title(self) -> str:
        return TITLES[self.service]


def offered(job: Job) -> list[Builtin]:
    return [service for service in TITLES if any(service in services_of(role, 0) for role in job.spec.roles)]


def check_may_connect(user: User, job: Job) -> None:
    """Not even an admin may: whoever is inside a task can read its secrets."""
    if job.owner_id != user.pk:
        raise Forbidden(f"Only {job.owner.username}, its owner, can connect to this job.")
    if not job.lends_secrets_to(user):
        raise Forbidden("Nobody can connect to a transferred job, as it has its former owner's secrets.")


def endpoints_of(user: User, job: Job, among: QuerySet[TaskAttempt]) -> list[Endpoint]:
    """Those of the job's tasks that are running, in the order of its file."""
    check_may_connect(user, job)
    tasks = among.filter(phase=Phase.RUNNING).select_related("job_attempt").defer("last_lines")
    order = [role.name for role in job.spec.roles]
    return [
        _endpoint(job, task, service)
        for task in sorted(tasks, key=lambda task: (order.index(task.role), task.index))
        for service in services_of(job.spec.role(task.role), task.index)
    ]


def endpoint_of(user: User, task: TaskAttempt, service: Builtin) -> Endpoint:
    job = task.job
    check_may_connect(user, job)
    if service not in services_of(job.spec.role(task.role), task.index):
        raise NotServed(f"Task {task.label} has no {TITLES[service]}. It needs the plugin {service}.")
    if task.phase != Phase.RUNNING:
        raise NotServed(f"Task {task.label} is not running.")
    return _endpoint(job, task, service)


def progress_of(endpoint: Endpoint) -> Progress:
    return progress_in(log_store(), endpoint.task.uid).get(endpoint.service, Progress())


def host_key_of(job: Job) -> str:
    """The same for all tasks of its present attempt."""
    return credentials_of(job.attempts.get(number=job.retries).uid).host_key.public


@asynccontextmanager
async def dial(endpoint: Endpoint) -> AsyncIterator[socket.socket]:
    """A connected socket, for the caller to close. Raises OSError if there is none to be had."""
    if settings.KUBERNETES.kubeconfig:
        # Imported here, as the client library adds a second to every start.
        from scheduler.executors.kubernetes.forwarding import forwarded

        async with forwarded(settings.KUBERNETES, endpoint.task.uid, endpoint.port) as connection:
            yield connection
        return
    address = endpoint.task.address
    connection = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        connection.setblocking(False)
        async with timeout(_CONNECT_SECONDS):
            await get_running_loop().sock_connect(connection, (address, endpoint.port))
    except BaseException:
        connection.close()
        raise
    yield connection


def _endpoint(job: Job, task: TaskAttempt, service: Builtin) -> Endpoint:
    credentials = credentials_of(task.job_attempt.uid)
    port = task.ports(job.spec.role(task.role))[service][0]
    return Endpoint(
        task, service, port, credentials.host_tag(task.uid, service), credentials.token(task.uid, service)
    )
