from django.urls import path, re_path

from portal.pages.job_addresses import following_transfers
from portal.pages.urls import JOB
from portal.submission import copy_pages, views

urlpatterns = [
    path("submit/", views.submit, name="submit"),
    re_path(rf"^{JOB}/clone/$", following_transfers(copy_pages.clone), name="clone"),
    re_path(rf"^{JOB}/debug/$", following_transfers(copy_pages.debug), name="debug"),
]
