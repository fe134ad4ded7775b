"""Finds an app's pages, so that a new module of views needs no entry elsewhere."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from django.urls import URLPattern


def pages_of(views: ModuleType) -> list[URLPattern]:
    modules = [import_module(f"{views.__name__}.{found.name}") for found in iter_modules(views.__path__)]
    return [pattern for module in modules for pattern in getattr(module, "urlpatterns", [])]
