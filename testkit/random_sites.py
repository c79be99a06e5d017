"""Random rules, obstacles and trips on a ROS map, and the tally of what the judge finds in them."""

import math
from collections import Counter

import numpy as np

import waypost
from testkit.plan_check import Trip
from waypost.navigation.rules import Rule

KINDS = ("closed", "closed", "one_way", "one_way", "speed")


def random_rules(judge, random):
    """Star-shaped polygons and turned strips, up to a third of the floor across."""
    size, rules = judge.size / 6, []
    for index, kind in enumerate(KINDS):
        turn = random.choice([random.uniform(-math.pi, math.pi), random.integers(-1, 3) * 1.57])
        if random.random() < 0.5:
            count = random.integers(3, 9)
            angles = (np.arange(count) + random.uniform(0, 0.45, count)) * math.tau / count
            corners = random.uniform(0.2, 1, count) * np.exp(1j * angles)
        else:
            corners = np.array([1, 1, -1, -1]) + np.array([1j, -1j, -1j, 1j]) * random.random() / 3
        corners = complex(*random.choice(judge.centres)) + size * corners * np.exp(1j * turn)
        fields = {"one_way": {"heading": turn}, "speed": {"speed": random.uniform(0.1, 0.8)}}
        polygon = np.stack([corners.real, corners.imag], axis=1).tolist()
        rules.append({"name": str(index), "kind": kind, "polygon": polygon, **fields.get(kind, {})})
    return rules


def random_trip(judge, random):
    """Its ends lie anywhere in a cell. Some are in the margin, and its obstacles are in the way."""
    start, goal = (
        random.choice(judge.margin if random.random() < share else judge.centres)
        + random.uniform(-0.5, 0.5, 2) * judge.cell
        for share in (0.2, 0.05)
    )
    size = min(judge.size / 20, 0.5)
    centres = start + random.random((random.integers(4), 1)) * (goal - start)
    discs = [(*(centre + random.normal(0, size, 2)), random.uniform(0, size)) for centre in centres]
    pose = (*goal.tolist(), *[random.uniform(-3, 3)] * random.integers(2))
    return Trip(tuple(start.tolist()), pose, float(random.choice([0, 0, size])), tuple(discs))


def judge_random_trips(model, judge, random, rule_sets, trips):
    """How many trips were planned, led out and refused; and each fault, with its rules and trip."""
    tally, faults = Counter(), []
    for _ in range(rule_sets):
        rules = random_rules(judge, random)
        ruled = model.with_rules(map(Rule.from_json, rules))
        judge.set_rules(rules)
        for _ in range(trips):
            trip = random_trip(judge, random)
            options = {"tolerance": trip.tolerance, "obstacles": trip.obstacles}
            try:
                plan = ruled.plan(trip.start, trip.goal, spacing=2 * judge.cell, **options)
            except waypost.WaypostError as error:
                tally[error.reason] += 1
                found = [] if judge.justifies(error.reason, trip) else [error.message]
            else:
                tally.update(["planned"] + ["led out"] * bool(plan.way_out))
                found = judge.faults(plan, trip)
            faults += [(found, rules, trip)] if found else []
    judge.set_rules([])
    return tally, faults
