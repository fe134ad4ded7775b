"""The OpenAPI document and its page. They are the same for everybody, so they need no token."""

from threading import Lock

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from rest_framework.request import Request
from rest_framework.views import APIView

from annotation.api.members import AnyAccept

_generating = Lock()  # drf-spectacular keeps its state in globals


class Public(APIView):
    authentication_classes = []
    content_negotiation_class = AnyAccept
    http_method_names = ["get", "head"]


class OpenApi(Public):
    def get(self, request: Request) -> HttpResponse:
        from annotation.api.schema import document  # slow to import

        with _generating:
            return JsonResponse(document())


class Page(Public):
    def get(self, request: Request) -> HttpResponse:
        return render(request, "api/reference.html")


urlpatterns = [
    path("openapi.json", OpenApi.as_view(), name="openapi"),
    path("docs", Page.as_view(), name="api-docs"),
]
