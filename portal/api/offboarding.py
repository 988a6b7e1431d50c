"""What admins do about other people's jobs: asking, transferring, and clearing up after a user."""

from django.http import QueryDict
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.admin.offboarding import HandOverForm
from portal.api.admins import AdminView
from portal.api.base import JOB, Routes
from portal.api.describing import describe
from portal.api.errors import invalid, refusals
from portal.api.forms import require_valid
from portal.api.inputs import Input, Names, Text, read_body
from portal.api.lookups import find_job, find_user
from scheduler.services import jobs, ownership
from scheduler.services.offboarding import hand_over, jobs_left


class _Note(Input):
    text = Text(ownership.MAX_NUDGE)


class Nudge(AdminView):
    @describe("Send a job's owner a note about it", body=_Note, errors=["NoJobError"])
    def post(self, request: Request, job: str) -> Response:
        ownership.nudge(self.user, found := find_job(self.user, job), read_body(request, _Note)["text"])
        return Response({"message": f"{found.owner} has your note about job {found.name}."})


class _Heir(Input):
    value = Text(64, help_text="The new owner's username.")


class Owner(AdminView):
    @describe(
        "Transfer a job, which keeps running",
        body=_Heir,
        reply={"message": str, "job": str},
        errors=["NoJobError", "NoUserError", "ConflictJobError"],
    )
    def put(self, request: Request, job: str) -> Response:
        found, heir = find_job(self.user, job), find_user(read_body(request, _Heir)["value"])
        with refusals({"heir": "value"}, conflict="ConflictJobError"):
            key = ownership.transfer(self.user, found, heir).key
        return Response({"message": f"Job {job} is now {key}.", "job": key})


class _HandOver(Input):
    fate = serializers.ChoiceField(["transfer", "stop"])
    heir = Text(64, default="")
    reason = Text(jobs.MAX_STOP_REASON, allow_blank=True, default="")
    jobs = Names(required=False, help_text="Job names. Without it, all that are unfinished.")


class UserJobs(AdminView):
    @describe(
        "Transfer or stop a user's unfinished jobs, at most 500 at once",
        body=_HandOver,
        reply={"done": int, "refused": {str: str}, "remaining": int},
        errors=["NoUserError"],
    )
    def post(self, request: Request, username: str) -> Response:
        account, given = find_user(username), read_body(request, _HandOver)
        data = QueryDict(mutable=True)
        data.update({"all": "on", **{name: given[name] for name in ("fate", "heir", "reason")}})
        require_valid(form := HandOverForm(data, account))
        chosen = jobs_left(account).filter(name__in=given["jobs"]) if "jobs" in given else jobs_left(account)
        if missing := set(given.get("jobs", ())) - {job.name for job in chosen}:
            raise invalid("jobs", f"{account} has no job {min(missing)} that still runs or waits.")
        done, refused = hand_over(self.user, chosen, **form.cleaned_data)
        return Response(
            {
                "done": done,
                "refused": {job.name: why for job, why in refused.items()},
                "remaining": jobs_left(account).count(),
            }
        )


ROUTES: Routes = {JOB + "/nudge": Nudge, JOB + "/owner": Owner, "/users/{username}/hand-over": UserJobs}
