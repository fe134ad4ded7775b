"""The OpenAPI document and its page. They are the same for everybody, so they need no token."""

from threading import Lock

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

_generating = Lock()  # drf-spectacular keeps its state in globals


@csrf_exempt
@require_safe
def openapi(request: HttpRequest) -> HttpResponse:
    from annotation.api.schema import document  # slow to import

    with _generating:
        return JsonResponse(document())


@csrf_exempt
@require_safe
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "api/reference.html")


urlpatterns = [path("openapi.json", openapi, name="openapi"), path("docs", page, name="api-docs")]
