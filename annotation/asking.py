"""Which mentions need answers, and in what order. Pure rules; docs/asking.md explains them."""

import numpy as np

from annotation.consensus.kinds import Floats
from annotation.models import Concern, Mention, Project, Source
from annotation.records import NIL

PLAN_FIELDS = ["source", "concern", "wanted", "hard", "known", "priority", "stake", "reach"]

# Confidences are only estimates, so a share of the errors that the target allows is kept as a margin.
# They are no more exact for a high target, where the margin is LEAST_MARGIN of the mentions, up to half.
MARGIN, LEAST_MARGIN = 0.22, 0.007
# Asking starts again only at this multiple of the errors aimed at, or each fit would cost a few more answers.
TOLERATED = 1.05
LEAST_THRESHOLD, MOST_THRESHOLD = 0.6, 0.999
# What an answer typically leaves of a mention's chance of error. It only steers the forecast that
# sets the threshold, which is made again as answers arrive.
ERROR_LEFT = 0.3
DULLING = 0.82  # what each further answer on a mention is worth, against the one before

TIED = 0.6  # a confidence under this, after all answers, is a tie
HARD = 0.75  # and under this, the mention is for trusted workers
FIRM = 0.99  # and from this on, it can serve as a check

AUDIT_SHARE, LEAST_AUDITED, MOST_AUDITED, MOST_AUDIT_SHARE = 0.05, 40, 700, 0.25
MOST_AUDITED_AFTER_ANSWERS = 200  # where every mention gets an answer, those already test the linker

# Priorities: audits first, as they keep all confidences honest; then answers that are due in any case.
AUDIT_PRIORITY, REQUIRED_PRIORITY = 2000, 1000
SHARED = 0.8  # of the doubt about a name in a document, what an answer on any of its mentions removes


def plan(project: Project, mention: Mention) -> None:
    """Set the PLAN_FIELDS of a mention, `stake` and `reach` aside, from its consensus."""
    mention.source, mention.concern, mention.wanted = _verdict(project, mention)
    certain = mention.label is not None or _is_firm(project, mention)
    mention.known = certain and mention.objection != Concern.RETIRED
    mention.hard, mention.priority = False, 0
    if project.fixed_overlap or not mention.wanted:
        return  # in document order
    if mention.source != Source.OPEN:
        mention.priority = AUDIT_PRIORITY
        return
    mention.hard = mention.confidence < HARD
    required = REQUIRED_PRIORITY if mention.votes < project.min_answers else 0
    mention.priority = required + round(
        mention.reach * (1 - mention.confidence) * _sharpness(mention.votes), 4
    )


def _verdict(project: Project, mention: Mention) -> tuple[str, str, int]:
    """Who settled the mention, why it needs a reviewer, and how many more answers it wants."""
    if mention.label is not None:
        return Source.GOLD if mention.decision is None else Source.REVIEW, "", 0
    room = max(0, project.max_answers - mention.counted)
    if missing := min(room, max(0, project.min_answers - mention.votes)):
        return Source.OPEN, "", missing
    if mention.objection in (Concern.BAD_SPAN, Concern.RETIRED):
        return Source.OPEN, mention.objection, 0
    if project.min_answers and not mention.votes:
        return Source.OPEN, Concern.EXHAUSTED, 0
    if project.fixed_overlap:
        return Source.CROWD, Concern.TIE if mention.confidence < TIED else mention.objection, 0
    worth = (1 - mention.confidence) * max(1, mention.stake) * _sharpness(mention.votes)
    if worth <= 1 - project.threshold and mention.confidence >= _least_confidence(project):
        # An audit ends only on agreement: a lone dissenter may be careless, or the one who is right.
        audit = min(room, int(mention.lot < project.audit_share and not mention.upheld))
        return Source.CROWD if mention.votes else Source.MACHINE, mention.objection, audit
    if not room:
        return Source.OPEN, Concern.TIE if mention.confidence < TIED else Concern.EXHAUSTED, 0
    return Source.OPEN, "", 1


def _sharpness(votes: int) -> float:
    """A mention that is still in doubt after several answers is probably hard, so the next tells less."""
    return DULLING ** max(0, votes - 1)


def _least_confidence(project: Project) -> float:
    return min(LEAST_THRESHOLD, project.target_accuracy)


def _is_firm(project: Project, mention: Mention) -> bool:
    """NIL makes a poor check: a worker who finds a fitting entity may be the one who is right."""
    return (
        mention.confidence >= FIRM
        and mention.entity != NIL
        and not mention.wanted
        and mention.votes > 0
        and mention.counted < project.max_answers
    )


# What the rules over a whole project need to know of each mention without gold. The name is a hash, and the
# group is numbered across documents.
OUTLOOK = np.dtype(
    [("id", "i8"), ("name", "i8"), ("group", "i8"), ("confidence", "f8"), ("votes", "i4"), ("counted", "i4")]
)


def stakes(project: Project, mentions: np.ndarray) -> Floats:
    """The errors that an answer on each mention could remove, as a multiple of the mention's own.

    A group's least sure mention takes on the doubt that the others share with it. Once the group has an
    answer, they share no more than the surest of them has left.
    """
    errors, group = 1 - mentions["confidence"], np.unique(mentions["group"], return_inverse=True)[1]
    askable = (errors > 0) & (mentions["counted"] < project.max_answers)
    order = np.lexsort((-errors * askable, group))
    leader = order[np.flatnonzero(np.diff(group[order], prepend=-1))]  # by group
    least = np.ones(len(leader))
    np.minimum.at(least, group[errors > 0], errors[errors > 0])
    common = np.where(np.bincount(group, mentions["votes"]) > 0, least, errors[leader])
    follows = (errors > 0) & askable[leader][group]
    follows[leader] = False
    shared = SHARED * np.minimum(errors, common[group]) * follows
    gained = -shared
    gained[leader] = np.bincount(group, shared)
    return (1 + gained / np.where(errors > 0, errors, 1)).round(1)


def threshold(project: Project, mentions: np.ndarray, stakes: Floats) -> float:
    """The least confidence that a lone mention must reach for the dataset to reach its target."""
    least = _least_confidence(project)
    errors = (1 - mentions["confidence"]) * ERROR_LEFT ** np.maximum(
        0, project.min_answers - mentions["votes"]
    )
    allowed = 1 - project.target_accuracy
    aimed = len(mentions) * (allowed - max(MARGIN * allowed, min(LEAST_MARGIN, allowed / 2)))
    if errors.sum() <= TOLERATED * aimed:
        return least
    askable = mentions["counted"] < project.max_answers
    sharpness = np.vectorize(_sharpness, [float])(mentions["votes"][askable])
    worth = (errors * stakes)[askable] * sharpness
    order = np.argsort(-worth)
    worst, sharpness = worth[order], sharpness[order]
    # Asking about the worst k, until each is surer than the kth, would remove about this many errors.
    removed = (worst / sharpness).cumsum() - (1 / sharpness).cumsum() * worst * ERROR_LEFT
    enough = np.flatnonzero(removed >= errors.sum() - aimed)
    if not len(enough):
        return MOST_THRESHOLD
    return float(np.clip(1 - 0.999 * worst[enough[0]], least, MOST_THRESHOLD))


def audit_share(project: Project, mentions: int) -> float:
    if project.fixed_overlap:
        return 0
    most = MOST_AUDITED_AFTER_ANSWERS if project.min_answers else MOST_AUDITED
    size = np.clip(AUDIT_SHARE * mentions, LEAST_AUDITED, most)
    return float(min(size / max(mentions, 1), MOST_AUDIT_SHARE))


def reaches(mentions: np.ndarray, stakes: Floats) -> Floats:
    """The stakes, raised where an answer also teaches the linker a name that other documents have."""
    names, name = np.unique(mentions["name"], return_inverse=True)
    waiting = mentions["votes"] == 0
    one_a_group = np.unique(mentions["group"][waiting], return_index=True)[1]
    groups_of_name = np.bincount(name[waiting][one_a_group], minlength=len(names))
    answered = np.bincount(name[~waiting], minlength=len(names))
    # By name, and then in the order of asking: each answer teaches the linker less than the one before.
    order = np.lexsort(((mentions["confidence"] - 1) * stakes, name))
    places = order[(waiting & (stakes >= 1))[order]]
    name = name[places]
    asked = answered[name] + 1 + np.arange(len(places)) - name.searchsorted(name)
    found = stakes.copy()
    found[places] = (stakes[places] * (1 + np.log(groups_of_name[name]) / asked)).round(1)
    return found
