"""Members' calls. Each module has its own `urlpatterns`."""
