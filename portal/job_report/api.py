from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import JOB, ApiView, Routes
from portal.api.describing import describe
from portal.api.lookups import find_target
from scheduler.models import JobArray
from scheduler.services import outputs, targets
from scheduler.services.job_report import report_on


class JobReport(ApiView):
    @describe(
        "Report a job's or an array's GPU-hours, output folder and sizing advice",
        reply={
            "gpuHours": float,
            "lostGpuHours": float,
            "gpuPercent": float | None,
            "gpuHoursText": str,
            "output": str | None,
            "advice": [str],
        },
        errors=["NoJobError"],
    )
    def get(self, request: Request, job: str) -> Response:
        target = find_target(self.user, job)
        first = targets.jobs_of(target).earliest("array_index")
        report = report_on(first, of_array=isinstance(target, JobArray))
        return Response(
            {
                "gpuHours": report.gpu_hours,
                "lostGpuHours": report.lost_gpu_hours,
                "gpuPercent": report.gpu_percent,
                "gpuHoursText": report.hours_text,
                "output": report.output if report.output and outputs.may_read(self.user, first) else None,
                "advice": report.advice,
            }
        )


ROUTES: Routes = {JOB + "/report": JobReport}
