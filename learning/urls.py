from django.urls import include, path

PAGES: list[str] = []

urlpatterns = [path("", include(f"learning.views.{module}")) for module in PAGES]
