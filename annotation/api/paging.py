"""Lists come a page at a time. A cursor is a place in an index, so a late page is as quick as the first."""

from functools import cache
from typing import Any

from rest_framework import serializers
from rest_framework.utils.urls import replace_query_param

from annotation.queries.browsing import Page

PAGE, LARGEST_PAGE = 100, 1000
LARGEST_ID = 2**62
CURSOR = "Where the page begins. `next` sets it."


def row_id(help_text: str, **options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=LARGEST_ID, help_text=help_text, **options)


class Paging(serializers.Serializer):
    limit = serializers.IntegerField(default=PAGE, min_value=1, max_value=LARGEST_PAGE)
    cursor: serializers.Field = row_id(CURSOR, default=0)


class _Paged(serializers.Serializer):
    next = serializers.SerializerMethodField(help_text="The address of the next page, or null at the end.")

    def get_next(self, page: Page[Any]) -> str | None:
        here = self.context["view"].request.build_absolute_uri()
        return None if page.next is None else replace_query_param(here, "cursor", page.next)


@cache
def paged(row: type[serializers.Serializer]) -> type[serializers.Serializer]:
    """The reply for a `Page` of such rows."""
    return type(f"{row.__name__}Page", (_Paged,), {"results": row(many=True, source="rows")})
