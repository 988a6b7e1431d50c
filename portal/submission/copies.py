"""The file that a clone or a debugging session of a job starts from, for the form and the API."""

from contextlib import suppress
from dataclasses import dataclass, replace

from portal.connect.plugin_list import add_plugin
from portal.submission.names import fresh_job_name
from scheduler.formats.draft import RoleDraft, apply_draft, read_draft
from scheduler.formats.errors import FormatError, refusal
from scheduler.formats.shared_file import without_ssh_keys
from scheduler.formats.yaml_editor import YamlEditor
from scheduler.models import Job, JobArray, User
from scheduler.services.targets import Target, jobs_of

_ARRAY = ("extras", "roost", "array")
_NOT_FOR_DEBUGGING = (_ARRAY, ("extras", "roost", "after"), ("extras", "jobStatusChangeNotification"))
_DEBUG_LEASE = "2h"
_IDLE_COMMAND = "sleep 31536000  # the lease ends it"


@dataclass(frozen=True)
class Original:
    target: Target
    job: Job  # itself, or its array's first

    @classmethod
    def of(cls, target: Target) -> "Original":
        return cls(target, jobs_of(target).earliest("array_index"))

    @property
    def text(self) -> str:
        """One job of an array becomes a job of its own that does the same work."""
        job = self.job
        if isinstance(self.target, JobArray) or job.array is None:
            return job.config
        draft = read_draft(job.config)
        variables = f"ROOST_ARRAY_INDEX={job.array_index} ROOST_ARRAY_COUNT={job.array.count}"
        for role in draft.roles:
            role.commands = f"export {variables}\n{role.commands}"
        return apply_draft(job.config, draft, [lambda editor: editor.delete(_ARRAY)])

    def clone_for(self, user: User) -> str:
        """A file that today's rules refuse comes as it is, to be mended."""
        text = self.job.config
        with suppress(FormatError):
            text = self.text
        with suppress(FormatError):
            text = text if self.job.lends_secrets_to(user) else without_ssh_keys(text)
        # A file at the size limit has no room for a longer name.
        with suppress(FormatError):
            text = apply_draft(text, replace(read_draft(text), name=fresh_job_name(user, self.target.name)))
        return text

    def debugging_for(self, user: User, role_name: str | None) -> str:
        """One idle task of the role, or of the first, with SSH, at most one GPU and a short lease."""
        draft = read_draft(text := self.clone_for(user))
        role = next((each for each in draft.roles if role_name in (None, each.name)), None)
        if role is None:
            names = ", ".join(each.name for each in draft.roles)
            raise refusal(f"The job has no role {role_name}. It has: {names}.")
        self._shrink(role)
        role.instances, role.commands = "1", _IDLE_COMMAND
        role.min_failed = role.min_succeeded = role.retry_count = ""
        draft.name, draft.roles = fresh_job_name(user, f"debug-{self.target.name}"), [role]
        draft.lease, draft.max_runtime, draft.retry_count = _DEBUG_LEASE, "", ""
        return apply_draft(text, draft, [_stand_alone])

    def _shrink(self, role: RoleDraft) -> None:
        asked = self.job.spec.role(role.name)
        if asked.gpus > 1:
            role.gpus, role.shm_mib = "1", ""
            role.cpus = str(max(1, asked.cpus // asked.gpus))
            role.memory_mib = str(max(1, asked.memory_mib // asked.gpus))


def _stand_alone(editor: YamlEditor) -> None:
    for path in _NOT_FOR_DEBUGGING:
        editor.delete(path)
    add_plugin(editor, "ssh")
