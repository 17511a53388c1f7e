"""Random commands and interruptions, against a plain model of the catalog's rules."""

import copy
import random
from dataclasses import dataclass, field

import pytest

from models.errors import InputError
from serving.registry import changes
from tests.serving.registry import toy_root
from tests.serving.registry.toy_root import DAY, HOUR, interrupt, logs

IDS = [f"n{number}" for number in range(6)]
HOURS = {"a": 48, "b": 5}  # each model's serving.current_hours
KEEP_DAYS = 30
STOPS = [toy_root.ENCODING, toy_root.COMMITTING, toy_root.RENAMING, toy_root.PRUNING]


@dataclass
class Expected:
    articles: dict = field(default_factory=dict)  # id: (updated, title, published)
    withdrawn: set = field(default_factory=set)
    logged: set = field(default_factory=set)
    weights: dict = field(default_factory=lambda: {model: [] for model in HOURS})
    before_refresh: dict | None = None
    undoable: set = field(default_factory=set)

    def served(self, now, model):
        public = {
            id_: (title, published)
            for id_, (_, title, published) in self.articles.items()
            if published is not None and published <= now and id_ not in self.withdrawn
        }
        newest = max((published for _, published in public.values()), default=0)
        return self.weights[model][-1], {
            id_: [title, newest - published <= HOURS[model] * HOUR]
            for id_, (title, published) in public.items()
            if id_ in self.logged or newest - published <= KEEP_DAYS * DAY
        }


def newest_of(*tables):
    rows = sorted((row[0], id_, row) for table in tables for id_, row in table.items())
    return {id_: row for _, id_, row in rows}


class Machine:
    """Each command changes `expected`, and returns the call that should do the same to the root."""

    def __init__(self, root, seed):
        self.root, self.random, self.expected = root, random.Random(seed), Expected()
        self.stamps = iter(self.random.sample(range(1, 10**6), 1000))

    def rows(self):
        now, pick = self.root.now, self.random.choice
        ages = [0, 0, 10 * HOUR, 3 * DAY, 90 * DAY, -3 * HOUR]
        return {
            id_: (stamp := next(self.stamps), f"v{stamp}", pick([None, *(now - a for a in ages)]))
            for id_ in self.random.sample(IDS, 3)
        }

    def refresh(self):
        rows, expected = self.rows(), self.expected
        after = newest_of(expected.articles, rows)
        deleted = [self.random.random() < 0.15 for _ in rows]
        gone = {i for i, flag in zip(rows, deleted, strict=True) if flag and after[i] == rows[i]}
        if after != expected.articles:
            expected.before_refresh = expected.articles
            expected.undoable = gone - expected.withdrawn
        expected.articles, expected.withdrawn = after, expected.withdrawn | gone
        updated, titles, published = map(list, zip(*rows.values(), strict=True))
        columns = {"updated": updated, "published": published, "deleted": deleted}
        return lambda: self.root.refresh(dict(zip(rows, titles, strict=True)), **columns)

    def train(self, model=None):
        model, weights = model or self.random.choice(list(HOURS)), next(self.stamps)
        rows, expected = self.rows(), self.expected
        expected.articles = newest_of(expected.articles, rows)
        if expected.before_refresh is not None:
            expected.before_refresh = newest_of(expected.before_refresh, rows)
        expected.logged |= set(rows)
        expected.weights[model] = [*expected.weights[model][-3:], weights]
        table = logs(
            dict.fromkeys(rows, 0),
            self.root.now - self.random.choice([0, 365 * DAY, -7 * HOUR]),
            titles={id_: row[1] for id_, row in rows.items()},
            updated={id_: row[0] for id_, row in rows.items()},
            published={id_: row[2] for id_, row in rows.items()},
            draft=[id_ for id_, row in rows.items() if row[2] is None],
        )
        settings = {"current_hours": HOURS[model], "keep_days": KEEP_DAYS, "shortlist": 1}
        return lambda: self.root.train(weights, model, table, **settings)

    def withdraw(self):
        id_ = self.random.choice(IDS)
        self.expected.withdrawn.add(id_)
        self.expected.undoable.discard(id_)
        return lambda: changes.withdraw(self.root.registry, [id_], force=True)

    def restore(self):
        if not self.expected.withdrawn:
            return None
        id_ = self.random.choice(sorted(self.expected.withdrawn))
        self.expected.withdrawn.discard(id_)
        self.expected.undoable.discard(id_)
        return lambda: changes.restore(self.root.registry, [id_])

    def undo(self):
        expected = self.expected
        if expected.before_refresh is None:
            return None
        expected.articles, expected.before_refresh = expected.before_refresh, None
        expected.withdrawn -= expected.undoable
        return lambda: changes.undo(self.root.registry)

    def rollback(self):
        movable = [weights for weights in self.expected.weights.values() if len(weights) > 1]
        for weights in movable:
            weights.pop()
        return (lambda: changes.rollback(self.root.registry)) if movable else None

    def wait(self):
        self.root.now += self.random.choice([1, 4, 20]) * HOUR
        return lambda: changes.refresh(self.root.registry, None)

    def served(self):
        return {m: (self.root.read("weights", m), self.root.read("articles", m)) for m in HOURS}

    def should_serve(self, expected):
        return {model: expected.served(self.root.now, model) for model in HOURS}

    def step(self):
        commands = [self.refresh, self.refresh, self.train, self.train, self.withdraw]
        command = self.random.choice([*commands, self.restore, self.undo, self.rollback, self.wait])
        before = copy.deepcopy(self.expected)
        if (call := command()) is None:
            return
        stop, calls = self.random.choice(STOPS), self.random.choice([0, 1, 99])
        countdown = self.root.once_before(stop, interrupt, calls)
        try:
            call()
        except KeyboardInterrupt:
            if self.random.random() < 0.5:
                # Any other command leaves it done or not done, and never half done.
                changes.refresh(self.root.registry, None)
                assert self.served() in map(self.should_serve, (before, self.expected))
            try:
                call()
            except InputError as error:
                assert "no refresh to undo" in str(error)  # Another command has finished it.
        countdown[0] = -1
        assert self.served() == self.should_serve(self.expected), command.__name__


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_commands_keeps_the_rules(empty_root, seed):
    machine = Machine(empty_root, seed)
    for model in HOURS:
        machine.train(model)()
    for _ in range(25):
        machine.step()
