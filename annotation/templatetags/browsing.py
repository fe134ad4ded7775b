"""Filters for the pages that browse and review."""

from django.template import Library

register = Library()


@register.filter
def chance(probability: float) -> str:
    """As a percentage that never rounds to a certainty."""
    if 0.99 < probability < 1:
        return ">99%"
    return "<1%" if 0 < probability < 0.01 else f"{probability:.0%}"


@register.filter
def tenths(share: object) -> str:
    return f"{share:.1%}" if isinstance(share, int | float) else "–"


@register.filter
def adds_to(key: str, name: str) -> bool:
    """Whether an entity's id says more than its name, and so is worth showing beside it."""
    return bool(key) and key.replace("_", " ") != name
