from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import JOB, ApiView, Routes
from portal.api.describing import describe
from portal.api.inputs import Input, Text, read_query
from portal.api.lookups import find_target
from portal.submission.copies import Original
from scheduler.formats.shared_file import named_secrets_in


class _Query(Input):
    debug = serializers.BooleanField(default=False, help_text="One idle task with SSH and at most one GPU.")
    role = Text(required=False, help_text="The role to debug. By default the first.")


class JobCopy(ApiView):
    @describe(
        "Get a file for your clone of a job or an array, to edit and post to the clone route of `cloneOf`",
        query=_Query,
        reply={"cloneOf": str, "protocol": str, "namedSecrets": [str]},
        errors=["NoJobError", "InvalidProtocolError"],
    )
    def get(self, request: Request, job: str) -> Response:
        original, query = Original.of(find_target(self.user, job)), read_query(request, _Query)
        user = self.user
        text = original.debugging_for(user, query.get("role")) if query["debug"] else original.clone_for(user)
        exposed = [] if original.job.lends_secrets_to(user) else named_secrets_in(text)
        return Response({"cloneOf": original.job.key, "protocol": text, "namedSecrets": exposed})


ROUTES: Routes = {JOB + "/copy": JobCopy}
