"""A made-up world for the `best` linker. Each name is a town and, less famously, its club."""

import random
from dataclasses import replace
from itertools import product

from annotation.candidates import prepare
from annotation.records import NIL, Alias, Answer, Consensus, Document, Entity, Mention, Outcome
from learning.linking.knowledge import KnowledgeBase

NAMES = [
    "".join(parts)
    for parts in product(["Vel", "Orb", "Tam", "Kis", "Dun", "Har"], ["a", "on", "ist", "berg"])
]
# No word of these is in the KB, so only labels can teach what they say.
SENTENCES = {
    "town": "We slept in {} overnight.",
    "club": "Then {} scored twice.",
    NIL: "Mrs {} said nothing.",
}

KB = KnowledgeBase(
    Entity(f"{kind} {name}", title.format(name), aliases=[Alias(name, count)], types=[kind])
    for name in NAMES
    for kind, title, count in (("town", "{}", 30), ("club", "{} Rovers", 3))
)


def story(key, senses, index):
    """A document with gold labels. `senses` are (name, kind)."""
    text, mentions = f"Report {key}.", []
    for name, kind in senses:
        sentence = SENTENCES[kind].format(name)
        start = len(text) + 1 + sentence.index(name)
        mentions.append(Mention(start, start + len(name), gold=kind and f"{kind} {name}"))
        text += f" {sentence}"
    document = Document(str(key), text, mentions=mentions)
    prepare(document, index)
    return document


def stories(count, index, seed=0):
    rng = random.Random(seed)
    return [
        story(f"{seed}-{n}", [(name, rng.choice([*SENTENCES])) for name in rng.sample(NAMES, 3)], index)
        for n in range(count)
    ]


def relabelled(documents, label):
    return [replace(d, mentions=[label(m) for m in d.mentions]) for d in documents]


def blind(documents):
    return relabelled(documents, lambda mention: replace(mention, gold=None))


def answered(mention, choice, ratio):
    """The mention after one answer, which makes `choice` so many times likelier."""
    shown = [candidate.id for candidate in mention.candidates]
    answer = Answer(1, shown, Outcome.ENTITY if choice else Outcome.NOT_IN_KB, choice or None)
    return replace(mention, gold=None, answers=[answer], consensus=Consensus({choice: 1}, {choice: ratio}))


def verdicts(documents, suggestions):
    """(confidence, whether it was right) for each mention."""
    pairs = zip(documents, suggestions, strict=True)
    firsts = [
        (m, *next(iter(s.items()))) for d, found in pairs for m, s in zip(d.mentions, found, strict=True)
    ]
    return [(confidence, entity == mention.gold) for mention, entity, confidence in firsts]


def accuracy(documents, suggestions):
    right = [right for _, right in verdicts(documents, suggestions)]
    return sum(right) / len(right)
