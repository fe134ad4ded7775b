"""Members' calls that need runs, reports or the linker. Each module has its own `urlpatterns`."""
