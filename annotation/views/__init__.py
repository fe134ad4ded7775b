"""Pages. Each module has its own `urlpatterns`."""
