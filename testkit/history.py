"""Change one served name while it is queried, then judge each reply by what was acknowledged."""

import itertools
import math
import random
import threading
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache
from time import monotonic

import waypost
from testkit.generated import maze
from testkit.stacks import retrying, write_map
from waypost.errors import WaypostError
from waypost.navigation.rules import Rule
from waypost_client import ClientError

NAME = "base"
SIDE = 12
"""Every world has floor at each odd x and y below twice this."""
GOAL = (1, 1)
JOB = {"destinations": 300}
"""So a job takes a time in proportion to its world: about a second for 1,200 cells."""


@dataclass
class State:
    """What one change left. `passed_through` are versions that were `latest` during it."""

    version: int
    closed_row: int | None = None
    revision: int = 0
    deleted: frozenset = frozenset()
    passed_through: set = field(default_factory=set)
    begun: float = -math.inf
    acknowledged: float = math.inf


@dataclass
class Reply:
    kind: str
    start: tuple
    asked: float
    answered: float
    answer: object
    """Or the reason for a refusal."""
    version: int | None = None
    revision: float = math.inf


def rules_of(row):
    """Close most of the passages between two rows of the maze."""
    if row is None:
        return []
    corners = [(0, row - 0.4), (17, row - 0.4), (17, row + 0.4), (0, row + 0.4)]
    return [{"name": "closure", "kind": "closed", "polygon": corners}]


class History:
    def __init__(self, folder, client, seed):
        self.client, self.random = client, random.Random(seed)
        self.counts, self.jobs, self.replies = Counter(), [], []
        self.quiet = threading.Lock()
        """Held to keep queries off, so that only the change itself can update a replica."""
        sides = {"small0": SIDE, "small1": SIDE, "small2": SIDE, "slow": 2 * SIDE}
        self.files = {
            f"{name}.txt": write_map(folder / f"{name}.txt", maze(side, number, 0.2))
            for number, (name, side) in enumerate(sides.items())
        }
        self.models = {name: waypost.train(path, **JOB) for name, path in self.files.items()}
        self.worlds = {
            client.import_model(NAME, self.models["small0.txt"].to_bytes()).version: "small0.txt"
        }
        self.states = [State(1, acknowledged=-math.inf)]
        kinds = (
            self.race_jobs,
            self.set_rules,
            self.import_model,
            self.delete,
            self.set_rules,
            self.move_alias,
        )
        self._changes = itertools.cycle(kinds)

    def change(self):
        """Make the next kind of change, and return as soon as it is acknowledged."""
        self._note_versions()
        state = replace(self.states[-1], passed_through=set(), acknowledged=math.inf)
        state.begun, change = monotonic(), next(self._changes)
        self.states.append(state)
        change(state)
        state.acknowledged = monotonic()
        self.counts[f"changes: {change.__name__.replace('_', ' ')}"] += 1

    def race_jobs(self, state):
        """A slow job, then a quick one of the same name. The first may end during later changes."""
        slow, quick = (self._submit(world) for world in ("slow.txt", self._other_world(state)))
        for job in (quick, slow):
            if version := list(job.watch())[-1].version:
                state.version = version
                break
        if (first := retrying(slow.status).version) and first < state.version:
            state.passed_through.add(first)

    def import_model(self, state):
        data = self.models[self._other_world(state)].to_bytes()
        before = max(self.worlds)
        state.version = retrying(lambda: self.client.import_model(NAME, data)).version
        # A try whose reply was lost has made a version too.
        state.passed_through = set(range(before + 1, state.version)) - self._job_versions()

    def move_alias(self, state):
        others = self.worlds.keys() - state.deleted - {state.version}
        state.version = self.random.choice(sorted(others) or [state.version])
        retrying(lambda: self.client.set_alias(f"{NAME}@{state.version}", "latest"))

    def delete(self, state):
        """The version that was `latest` before, which replicas still have loaded."""
        earlier = [
            s.version for s in self.states if s.version not in {state.version, *state.deleted}
        ]
        for version in earlier[-1:]:
            try:
                retrying(lambda v=version: self.client.delete_model(f"{NAME}@{v}"))
            except ClientError as error:  # An earlier try did it. Any change confirms that.
                assert error.reason == "MODEL_NOT_FOUND"
                retrying(lambda: self.client.set_alias(NAME, "latest"))
            state.deleted |= {version}

    def set_rules(self, state):
        rows = [row for row in (None, 6, 12, 18) if row != state.closed_row]
        state.closed_row = self.random.choice(rows)
        rules = rules_of(state.closed_row)
        state.revision = retrying(lambda: self.client.set_rules(NAME, rules, replace=True))

    def _submit(self, world):
        request_id = f"{NAME}{len(self.jobs)}"
        job = retrying(
            lambda: self.client.train(self.files[world], NAME, request_id=request_id, **JOB)
        )
        self.jobs.append(job)
        return job

    def _job_versions(self):
        return {version.version for version in self._note_versions() if version.world == "slow.txt"}

    def _other_world(self, state):
        return self.random.choice(
            sorted(self.files.keys() - {"slow.txt", self.worlds[state.version]})
        )

    def _note_versions(self):
        versions = retrying(lambda: self.client.versions(NAME))
        self.worlds |= {version.version: version.world for version in versions}
        return versions

    def query(self, client, over):
        """Ask until `over` is set: for scores, plans, a robot's guidance, and a deleted version."""
        chance = random.Random(0)
        with client.replanner(NAME, GOAL) as robot:

            def score(start):
                located = client.locate(NAME, [start])
                return repr(float(located.scores[0])), located.version

            def plan(start):
                found = client.plan(NAME, start, GOAL)
                return found.path, found.version, found.rules_revision

            def guide(start):
                found = robot.guide(start)
                return round(found.cost_to_go, 6), found.version, found.rules_revision

            def deleted(start):
                gone = self.states[-2].deleted if len(self.states) > 1 else ()
                return None, client.plan(f"{NAME}@{max(gone, default=0)}", start, GOAL).version

            for ask in itertools.cycle((plan, score, guide, deleted)):
                if over.wait(0.005):
                    return
                with self.quiet:
                    asked = monotonic()
                start = tuple(chance.randrange(1, 2 * SIDE, 2) for _ in "xy")
                try:
                    answer = ask(start)
                except ClientError as error:
                    answer = None if error.transient else [error.reason]
                if answer:
                    self.replies.append(Reply(ask.__name__, start, asked, monotonic(), *answer))
                else:
                    self.counts["queries refused as unavailable"] += 1

    def judge(self):
        """Count the right and wrong replies, and the jobs that ended out of order."""
        self._note_versions()
        for reply in self.replies:
            self.counts["right replies" if self.is_right(reply) else "wrong replies"] += 1
        for job in self.jobs:
            status = list(job.watch(timeout=1800))[-1]
            self.counts["same-name jobs that ended after a later one"] += bool(status.problems)
        latest = retrying(lambda: self.client.locate(NAME, [GOAL])).version
        self.counts["wrong latest at the end"] += latest != self.states[-1].version

    def is_right(self, reply):
        """It must come from the last state acknowledged before it was asked, or a later one."""
        if reply.kind == "deleted":
            return reply.answer == "MODEL_NOT_FOUND"
        first = max(n for n, state in enumerate(self.states) if state.acknowledged <= reply.asked)
        known, *later = self.states[first:]
        allowed = [(known.version, known.closed_row)] + [
            (version, state.closed_row)
            for state in later
            if state.begun <= reply.answered
            for version in (state.version, *state.passed_through)
        ]
        return reply.revision >= known.revision and any(
            reply.version in (None, version)
            and reply.answer
            == _answer(self.models[self.worlds[version]], row, reply.kind, reply.start)
            for version, row in allowed
        )


@cache
def _ruled(model, row):
    return model.with_rules(Rule.from_json(rule) for rule in rules_of(row))


@cache
def _answer(model, row, kind, start):
    """What the same model gives in this process."""
    try:
        if kind == "score":
            return repr(float(model.scores([start])[0]))
        if kind == "plan":
            return _ruled(model, row).plan(start, GOAL).path
        return round(_ruled(model, row).guide(start, GOAL).cost_to_go, 6)
    except WaypostError as error:
        return error.reason
