"""The chance of each answer from a worker who knows the truth, who is mistaken, or who guesses."""

import numpy as np

from annotation.consensus.kinds import Crowd, Floats, Habit
from annotation.consensus.table import UNLISTED_ENTITIES, Votes

# A search misses an entity that is there. Answers cannot tell this rate: left free, it lets the fit explain
# every NIL as an entity that nobody finds, and those mentions are then asked about for ever.
OVERLOOKED = 0.1
IDLE_SEARCH = 0.002  # even a guess is sometimes an entity that was not shown, so no answer is impossible


def _rejection(crowd: Crowd, votes: Votes) -> Floats:
    """(answers,) The chance of this answer from one who rejects the candidates without knowing."""
    return votes.none * (1 - crowd.claims) + votes.not_in_kb * crowd.claims


def knowing(crowd: Crowd, votes: Votes) -> Floats:
    """(cells,) The chance of the answer from a worker who knows that the option is true."""
    gave_up, found_nothing = votes.none * (1 - crowd.searches), votes.not_in_kb * crowd.searches
    chance = votes.cells.spread(gave_up + found_nothing * OVERLOOKED) * (1 - votes.shown)
    chance[votes.chosen] = votes.picked + votes.searched * crowd.searches * (1 - OVERLOOKED)
    chance[votes.nil] = gave_up + found_nothing
    return (1 - crowd.flags) * chance + votes.cells.spread(crowd.flags * votes.bad_span)


def mistaken(crowd: Crowd, votes: Votes) -> Floats:
    """(cells,) The chance of the answer from a worker who gets it wrong when the option is true."""
    cells = votes.cells
    rejects = np.where(votes.has_wrong, crowd.rejects, 1)
    rejects[votes.nil] = votes.count == 0  # rejecting is no mistake here, but may be all there is to do
    pick = crowd.plausible * votes.likely_wrong + (1 - crowd.plausible) * votes.even_wrong
    on_page = rejects * cells.spread(_rejection(crowd, votes)) + (1 - rejects) * pick
    unswayed = (1 - crowd.strays) * on_page + cells.spread(
        votes.searched * (crowd.strays / UNLISTED_ENTITIES)
    )
    sway = cells.spread(crowd.sway * votes.marked)
    sway[votes.mark[votes.marked > 0]] = 0
    wrong = unswayed + sway * (cells.spread(votes.took_mark) - unswayed)
    wrong[votes.chosen] *= 1 - votes.picked - votes.searched
    abstains = crowd.flags * votes.bad_span + (1 - crowd.flags) * crowd.unsure * votes.unsure
    return (1 - crowd.flags) * (1 - crowd.unsure) * wrong + cells.spread(abstains)


def eager(crowd: Crowd, votes: Votes) -> Floats:
    """(cells,) The chance of the answer from a worker who will link, when the option is true."""
    chance = votes.cells.spread(_any_link(crowd, votes)) * (1 - votes.shown)
    chance[votes.chosen] += votes.picked
    return chance


def _any_link(crowd: Crowd, votes: Votes) -> Floats:
    """(answers,) The chance of this answer from one who takes a likely candidate, if there is any."""
    return votes.likely_pick + _rejection(crowd, votes) * (votes.count == 0)


def guessing(crowd: Crowd, votes: Votes) -> Floats:
    """(habits, answers) The chance of the answer under each habit that takes no notice of the truth."""
    rejection = _rejection(crowd, votes)
    random = (votes.picked + rejection) / (votes.count + 1)
    no_candidates = rejection * (votes.count == 0)
    chance = np.zeros((len(Habit), len(random)))
    chance[Habit.RANDOM] = (1 - IDLE_SEARCH) * random + votes.searched * (IDLE_SEARCH / UNLISTED_ENTITIES)
    chance[Habit.FIRST] = votes.took_first + no_candidates
    chance[Habit.COPIES] = np.where(votes.marked, votes.took_mark, random)
    chance[Habit.REJECTS] = rejection
    chance[Habit.LINKS] = _any_link(crowd, votes)
    chance[Habit.SKIPS] = (votes.unsure + votes.bad_span) / 2
    return chance
