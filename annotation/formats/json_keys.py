"""Tells the JSON of one tool from another's by the keys of its first object, which may be cut short."""

import re

TOKEN = re.compile(r'"((?:[^"\\]|\\.)*+)"?(\s*:)?|[{}]')


def first_keys(opening: str) -> set[str]:
    """Empty for what is no JSON, and for Crowdlink's own documents with mentions."""
    keys, depth = set(), 0
    for token in TOKEN.finditer(opening) if re.match(r'\s*+\[?\s*+\{\s*"', opening) else ():
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            break
        if token[2] and depth == 1:
            keys.add(token[1])
    return set() if "mentions" in keys else keys
