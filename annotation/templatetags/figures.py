"""Numbers as pages spell them."""

from django.template import Library

register = Library()


@register.filter
def percent(share: object, decimals: int = 1) -> str:
    """Empty where there is no figure."""
    return f"{share:.{decimals}%}" if isinstance(share, int | float) else ""
