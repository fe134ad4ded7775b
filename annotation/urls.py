from django.urls import include, path

PAGES = [
    "accounts",
    "projects",
]

urlpatterns = [path("", include(f"annotation.views.{module}")) for module in PAGES]
