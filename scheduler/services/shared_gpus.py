"""What a job that shares GPUs counts as, and where it can run."""

from dataclasses import replace

from django.conf import settings

from scheduler.core.amounts import exact_gpus
from scheduler.core.spec import Constraint, JobSpec, RoleSpec
from scheduler.core.work import Need
from scheduler.executors.kubernetes.options import GpuMode
from scheduler.formats.errors import FormatError, Problem
from scheduler.formats.job import JobFile
from scheduler.models import Installation
from scheduler.models.nodes import DEVICE_PLUGIN_LABEL, Node
from scheduler.services import setup
from scheduler.services.readings import all_gpus

_WITHOUT_PLUGIN = Constraint(DEVICE_PLUGIN_LABEL, ("true",), negated=True)
_REFUSAL = (
    "NVIDIA's device plugin hands out this cluster's GPUs, and only whole ones. Ask for a whole GPU, "
    "or for a slice with a device profile. Sharing needs nodes in the GPU mode pinned."
)


def gpus_asked(spec: JobSpec) -> float:
    """An amount of video memory counts as the largest share that it could be in the job's VC."""
    return exact_gpus(sum(role.instances * _gpus_of(role, spec.vc) for role in spec.roles))


def keep_from_device_plugins(file: JobFile) -> JobFile:
    """A plugin would give the first task the whole GPU, and refuse the second. Raises FormatError."""
    sharing = [role for role in file.spec.roles if role.gpu_share or role.gpu_memory_mib]
    if not (sharing and Installation.objects.current().is_kubernetes):
        return file
    with_gpus = {node for node, _ in all_gpus()}
    plugged = set(Node.objects.filter(has_device_plugin=True).values_list("name", flat=True))
    if settings.KUBERNETES.gpu_mode is GpuMode.DEVICE_PLUGIN or (with_gpus and with_gpus <= plugged):
        keys = ((role.name, "gpuFraction" if role.gpu_share else "gpuMemory") for role in sharing)
        fields = (f"extras.roost.taskRoles.{name}.{key}" for name, key in keys)
        raise FormatError(Problem(file.line_of(field), field, _REFUSAL) for field in fields)
    roles = tuple(
        replace(role, constraints=(*role.constraints, _WITHOUT_PLUGIN)) if role in sharing else role
        for role in file.spec.roles
    )
    return replace(file, spec=replace(file.spec, roles=roles))


def _gpus_of(role: RoleSpec, vc: str) -> float:
    need = Need.of(role)
    if not role.gpu_memory_mib:
        return need.charge.gpus
    return need.waiting_charge(setup.current_setup(), vc).gpus
