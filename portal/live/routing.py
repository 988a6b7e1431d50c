from django.urls import path, re_path

from portal.live.job_page import JobPageSocket
from portal.live.jobs import JobListSocket, JobSocket
from portal.live.logs import LogSocket
from portal.pages.urls import JOB, LOG

websocket_urlpatterns = [
    path("ws/jobs/", JobListSocket.as_asgi()),
    re_path(rf"^ws/{JOB}/$", JobSocket.as_asgi()),
    re_path(rf"^ws/{JOB}/page/$", JobPageSocket.as_asgi()),
    re_path(rf"^ws/{LOG}/$", LogSocket.as_asgi()),
]
