"""Abbreviations that a text defines as `long form (LF)`, after Schwartz and Hearst (2003)."""

import regex

from annotation.spelling import WORD

BRACKETED = regex.compile(r"\( ?([\p{L}\p{N}][\p{L}\p{N}&./+ -]{1,11}?) ?[),;]")
CLAUSE_END = regex.compile(r"[.!?;:]\s|[()\n]")
LONG_FORM_CHARACTERS = 200


def abbreviations(text: str) -> dict[str, str]:
    """The long form of each abbreviation, from its first definition."""
    defined: dict[str, str] = {}
    for match in BRACKETED.finditer(text):
        short = match[1]
        if short in defined or short == short.lower() or short.count(" ") > 1:
            continue
        before = text[max(0, match.start() - LONG_FORM_CHARACTERS) : match.start()]
        clause = CLAUSE_END.split(before)[-1].strip()
        letters = [letter.lower() for letter in short if letter.isalnum()]
        long = _with_initials(letters, clause) or _with_letters_in_order(letters, clause)
        if len(long) > len(short) and short not in long.split():
            defined[short] = long
    return defined


def _with_initials(letters: list[str], clause: str) -> str:
    """The last words, if the letters are their initials. Borrowed abbreviations keep a foreign order."""
    words = list(WORD.finditer(clause))[-len(letters) :]
    fits = sorted(word[0][0].lower() for word in words) == sorted(letters)
    return clause[words[0].start() :] if fits else ""


def _with_letters_in_order(letters: list[str], clause: str) -> str:
    """The shortest end of the clause that holds the letters, the first of them beginning a word."""
    at = len(clause)
    for number, letter in reversed(list(enumerate(letters))):
        at -= 1
        while at >= 0 and (clause[at].lower() != letter or (number == 0 and clause[at - 1 : at].isalnum())):
            at -= 1
        if at < 0:
            return ""
    most_words = min(len(letters) + 5, 2 * len(letters))
    return clause[at:] if len(clause[at:].split()) <= most_words else ""
