"""The OpenAPI document. Members' calls describe themselves, and openapi.yaml describes the workers'."""

import inspect
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any

import yaml
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.settings import patched_settings
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse

from annotation.api.members import FILE, JSON, Call, MemberView

WRITTEN = Path(__file__).with_name("openapi.yaml")
ERROR = {"$ref": "#/components/responses/Error"}
OPTIONS = {
    "COMPONENT_SPLIT_REQUEST": True,
    "COMPONENT_SPLIT_PATCH": False,
    "POSTPROCESSING_HOOKS": [],  # choices stay with their fields
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "SORT_OPERATIONS": False,
    "SORT_OPERATION_PARAMETERS": False,
}


class CallSchema(AutoSchema):
    view: Any  # a MemberView, unless it is excluded

    @property
    def call(self) -> Call:
        return self.view.calls[self.method.lower()]

    def is_excluded(self) -> bool:
        return not isinstance(self.view, MemberView)

    def get_operation_id(self) -> str:
        return self.call.handler.__name__

    def get_tags(self) -> list[str]:
        return [self.view.topic]

    def get_summary(self) -> str:
        return self.call.summary

    def get_description(self) -> str:  # type: ignore[override]
        roles = f" Roles: {', '.join(self.call.roles)}." if self.call.roles else ""
        return f"{self.call.details}\n\nScope: `{self.call.scope}`.{roles}".strip()

    def get_auth(self) -> list[dict[str, Any]]:
        return [{}] if "{token}" in self.path else [{"member": []}]

    def get_override_parameters(self) -> list[Any]:
        return [self.call.query] if self.call.query else []

    def get_request_serializer(self) -> Any:
        call = self.call
        return {call.takes: call.body or OpenApiTypes.STR} if call.body or call.takes != JSON else None

    def get_response_serializers(self) -> Any:
        call = self.call
        if call.reply is None and call.gives == JSON:
            return {HTTPStatus.NO_CONTENT.value: OpenApiResponse(description="Done")}
        shape = call.reply or (OpenApiTypes.STR if call.gives != FILE else OpenApiTypes.BINARY)
        reply = OpenApiResponse(shape, HTTPStatus(call.status).phrase)
        return {(int(call.status), call.gives): reply}

    def _get_response_bodies(self, direction: Any = "response") -> dict[str, Any]:
        return super()._get_response_bodies(direction) | {"default": ERROR}

    def _is_list_view(self, serializer: Any = None) -> bool:
        return False

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> dict[str, Any]:
        """A reply has all its fields, and a request no others."""
        schema = super()._map_basic_serializer(serializer, direction)
        if own := type(serializer).__doc__:
            schema["description"] = inspect.cleandoc(own)
        else:
            schema.pop("description", None)  # a base class's
        if direction == "request":
            return schema | {"additionalProperties": False}
        if not schema.get("properties"):  # any object, which spectacular would take for no body at all
            return schema | {"additionalProperties": True}
        absent = getattr(serializer, "sometimes_absent", ())
        return schema | {"required": [name for name in schema["properties"] if name not in absent]}


@cache
def document() -> dict[str, Any]:
    with patched_settings(OPTIONS):
        found = SchemaGenerator().get_schema(public=True)
    written = yaml.safe_load(WRITTEN.read_text())
    written["paths"] = found["paths"] | written["paths"]
    written["components"]["schemas"] |= found["components"]["schemas"]
    return written
