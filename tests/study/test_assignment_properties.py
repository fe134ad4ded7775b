"""Whatever workers and requesters do, and in whatever order, the books stay right."""

from collections import Counter

import pytest
from django.db.models import Count, Q
from django.utils import timezone
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from annotation.actions import projects, turns, workers
from annotation.actions.answering import Choice
from annotation.actions.leasing import expire_leases
from annotation.actions.settling import plan_project
from annotation.errors import InputError
from annotation.models import Task
from annotation.records import Outcome
from tests.support import make_project, settle

WORKERS, BUDGET = 4, 14
someone = st.integers(0, WORKERS - 1)
choices = st.sampled_from(
    [Choice(Outcome.ENTITY, "port"), Choice(Outcome.ENTITY, "stars"), *map(Choice, list(Outcome)[1:])]
)
overlaps = st.sampled_from([(1, 1), (2, 2), (3, 3), (0, 3), (1, 3)])
TWICE = {
    "id": "twice",
    "text": "Vela and Vela",
    "mentions": [{"start": 0, "end": 4}, {"start": 9, "end": 13}],
}
GOLD = {"id": "gold", "text": "Vela", "mentions": [{"start": 0, "end": 4, "gold": "port"}]}
ONCE = {"id": "once", "text": "Vela", "mentions": [{"start": 0, "end": 4}]}


class Study(RuleBasedStateMachine):
    @initialize(overlap=overlaps)
    def start(self, overlap):
        least, most = overlap
        self.project = make_project(
            [TWICE, GOLD, ONCE], min_answers=least, max_answers=most, budget_answers=BUDGET
        )
        self.workers = [workers.join(self.project)[0] for _ in range(WORKERS)]
        self.handed = [[] for _ in self.workers]
        self.acknowledged = set()

    def note(self, who, turn):
        for task in turn.tasks:
            if task.pk not in self.handed[who]:
                self.handed[who].append(task.pk)
                mention = self.project.mentions.get(pk=task.mention_id)
                assert mention.gold or mention.counted + mention.held <= self.project.max_answers

    @rule(who=someone, ahead=st.integers(0, 2))
    def ask(self, who, ahead):
        self.note(who, turns.next_task(self.workers[who].pk, ahead))

    @rule(who=someone, age=st.integers(1, 3), choice=choices, more=st.booleans())
    def answer_any_task_ever_handed(self, who, age, choice, more):
        self.ask(who, 0)
        for task in self.handed[who][-age:][:1]:
            turn = turns.answer_task(self.workers[who].pk, task, choice, more=more)
            self.note(who, turn)
            self.acknowledged |= {turn.answer.pk} if turn.answer else set()

    @rule(who=someone)
    def undo(self, who):
        if answer := self.workers[who].answers.order_by("-id").first():
            try:
                self.note(who, turns.undo_task(answer.worker_id, answer.task_id))
            except InputError:
                return
            assert Task.objects.get(pk=answer.task_id).state != Task.State.ANSWERED

    @rule(who=someone)
    def let_leases_run_out(self, who):
        self.workers[who].tasks.update(expires=timezone.now())
        expire_leases(self.project)

    @rule(overlap=overlaps)
    def change_settings(self, overlap):
        self.project = projects.configure(
            self.project, dict(zip(["min_answers", "max_answers"], overlap, strict=True))
        )
        plan_project(self.project)

    @rule(who=someone, change=st.sampled_from([workers.block, workers.unblock]))
    def block_or_unblock(self, who, change):
        change(self.workers[who])
        settle(self.project)

    @invariant()
    def the_books_are_right(self):
        current = self.project.answers.filter(superseded=False)
        assert max(Counter(current.values_list("mention", "worker")).values(), default=0) <= 1
        assert set(self.project.answers.values_list("id", flat=True)) == self.acknowledged
        for mention in self.project.mentions.annotate(leases=Count("tasks", filter=Q(tasks__state="held"))):
            assert mention.held == mention.leases
        paid = Counter(current.filter(credited=True).values_list("worker", flat=True))
        assert paid == Counter(dict(self.project.workers.values_list("id", "credited")))
        assert paid.total() + self.project.tasks.filter(state="held").count() <= BUDGET


@pytest.mark.usefixtures("projects")
def test_nothing_is_lost_doubled_or_overspent():
    run_state_machine_as_test(Study, settings=settings(max_examples=20, stateful_step_count=30))
