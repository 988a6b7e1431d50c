from django.urls import path, re_path

from portal.job_keeping import views as job_keeping
from portal.pages import (
    home,
    job_alerts,
    job_detail,
    job_lease,
    job_list,
    job_logs,
    job_stop,
    job_tags,
    standing,
)
from portal.pages.job_addresses import following_transfers, job_or_array
from scheduler.logs.store import STREAMS
from scheduler.services.bulk_actions import Action

# PostgreSQL refuses to compare text that holds a NUL.
JOB = r"jobs/(?P<username>[^/\x00]+)/(?P<name>[^/\x00]+)"
LOG = rf"{JOB}/logs/(?P<uid>[0-9a-f]{{32}})/(?P<stream>{'|'.join(STREAMS)})"
_ACTION = f"(?P<action>{'|'.join(Action)})"

urlpatterns = [
    path("", home.home, name="home"),
    path("jobs/", job_list.job_list, name="jobs"),
    re_path(rf"^jobs/{_ACTION}/$", job_keeping.act_on_selected, name="jobs-act"),
    re_path(r"^vcs/(?P<name>[A-Za-z0-9_]+)/$", standing.standing, name="standing"),
    re_path(rf"^{JOB}/$", following_transfers(job_or_array), name="job"),
    re_path(rf"^{JOB}/stop/$", job_stop.stop_job, name="job-stop"),
    re_path(rf"^{JOB}/actions/{_ACTION}/$", job_keeping.act_on_one, name="job-act"),
    re_path(rf"^{JOB}/lease/$", following_transfers(job_lease.lease), name="job-lease"),
    re_path(
        rf"^{JOB}/alerts/(?P<alert_id>[0-9]{{1,18}})/$",
        following_transfers(job_alerts.alert),
        name="job-alert",
    ),
    re_path(rf"^{JOB}/tags/$", job_tags.add_tag, name="job-tags"),
    re_path(rf"^{JOB}/tags/remove/$", job_tags.remove_tag, name="job-tag-remove"),
    re_path(rf"^{JOB}/config/$", following_transfers(job_detail.download_config), name="job-config"),
    re_path(rf"^{LOG}/$", following_transfers(job_logs.download_log), name="job-log"),
    re_path(rf"^{LOG}/search/$", job_logs.search_log, name="job-log-search"),
    re_path(rf"^{LOG}/errors/$", job_logs.find_errors, name="job-log-errors"),
]
