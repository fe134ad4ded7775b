from django.db import connection
from django.http import HttpRequest, JsonResponse
from django.urls import include, path


def health(request: HttpRequest) -> JsonResponse:
    connection.ensure_connection()
    return JsonResponse({"status": "ok"})


urlpatterns = [
    path("api/v1/", include("annotation.api.urls")),
    path("healthz", health),
    path("", include("learning.urls")),
    path("", include("annotation.urls")),
]
