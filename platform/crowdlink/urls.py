from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import include, path
from django.views import defaults


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"error": {"code": "not_found", "message": "There is no such call."}}, status=404)
    return defaults.page_not_found(request, exception)


handler404 = not_found
urlpatterns = [
    path("api/v1/", include("annotation.api.urls")),
    path("", include("crowdlink.monitoring")),
    path("", include("learning.urls")),
    path("", include("annotation.urls")),
]
if settings.OIDC_ISSUER:
    urlpatterns.append(path("", include("crowdlink.oidc")))
