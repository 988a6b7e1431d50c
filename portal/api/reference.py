"""The OpenAPI document, and the page that shows it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from rest_framework.request import Request
from rest_framework.response import Response

from portal.api.base import ApiView, Routes
from portal.api.describing import describe
from portal.content_policy import also_allows


class OpenApi(ApiView):
    public_methods = ("GET",)

    @describe("Read this document", reply=dict)
    def get(self, request: Request) -> Response:
        from portal.api.schema import document  # it imports every route, and is slow to load

        return Response(document())


@require_safe
@also_allows("img-src", "data:")  # the icons in Swagger UI's style sheet
def reference_page(request: HttpRequest) -> HttpResponse:
    return render(request, "api/reference.html")


ROUTES: Routes = {"/openapi.json": OpenApi}
