"""Renders a requester's Markdown for workers. HTML and images stay text.

`[[Vela]]` highlights a name. `[[Vela|E1]]` makes a worked example: the entity's card follows the paragraph.
With nothing after the bar, the example says that the name is not in the KB.
"""

import re
from collections.abc import Callable
from typing import Any

from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from annotation.records import NIL

EXAMPLE = re.compile(r"\[\[([^\[\]|\n]{1,300})(?:\|([^\[\]\n]{0,500}))?\]\]")
HEADINGS_FROM = 3  # the page has its own above them


def _example(state: StateInline, silent: bool) -> bool:
    match = EXAMPLE.match(state.src, state.pos, state.posMax)
    if match is None:
        return False
    if not silent:
        token = state.push("html_inline", "", 0)
        token.content = format_html("<mark>{}</mark>", match[1])
        token.meta = {} if match[2] is None else {"entity": match[2].strip()}
    state.pos = match.end()
    return True


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


_markdown = _Markdown("js-default", {"breaks": True}).disable(["image", "table"])
_markdown.inline.ruler.before("link", "example", _example)


def render(text: str, cards: Callable[[list[str]], dict[str, Any]]) -> SafeString:
    blocks = _markdown.parse(text)
    found = cards(named_entities(text))
    for block in blocks:
        if block.tag.startswith("h") and block.tag[1].isdigit():
            block.tag = f"h{max(HEADINGS_FROM, int(block.tag[1]))}"
        if block.nesting == 1 and block.level == 0:
            block.attrSet("dir", "auto")
        for child in block.children or []:
            if child.type == "link_open":  # leaving the page would interrupt the task
                child.attrs.update(target="_blank", rel="noopener noreferrer")
        for entity in _entities(block):
            answer = render_to_string("work/example.html", {"id": entity, "entity": found.get(entity)})
            block.children = [*(block.children or []), Token("html_inline", "", 0, content=answer)]
    return mark_safe(_markdown.renderer.render(blocks, _markdown.options, {}))


def named_entities(text: str) -> list[str]:
    """The ids that the worked examples give as right answers."""
    return [entity for block in _markdown.parse(text) for entity in _entities(block) if entity != NIL]


def _entities(block: Token) -> list[str]:
    return [child.meta["entity"] for child in block.children or [] if "entity" in child.meta]
