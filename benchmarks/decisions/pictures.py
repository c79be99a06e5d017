"""Draw the manual's pictures of places: the demo's floor, a generated office and a store room."""

import numpy as np

from benchmarks.common import output
from testkit.buildings import offices
from testkit.lane_check import metric_map
from testkit.option_worlds import learn
from waypost import train
from waypost.cli.demo import FLOOR_PLAN, GOAL, START
from waypost.pictures.scores import draw_scores


def main():
    demo = train(FLOOR_PLAN)
    draw_scores(demo, output("demo.png"), demo.plan(START, GOAL))

    office = learn(metric_map(offices(1).draw(0.05)[0], 0.05, name="office"), "routes")
    ends = office.positions([office.state_count // 80, -office.state_count // 30])
    draw_scores(office, output("routes.png"), office.plan(*ends))

    free = np.pad(np.ones((78, 118), bool), 1)
    for left, top in ((20, 18), (20, 50), (68, 18), (68, 50)):
        free[top : top + 12, left : left + 32] = False
    store = learn(metric_map(free, name="store.yaml"), "routes", robot_radius=0.3)
    obstacles = [(8.0, 4.0, 0.5)]
    plan = store.plan((1.0, 1.0), (11.0, 7.0), via=[(3.5, 4.0)], obstacles=obstacles)
    draw_scores(store, output("robot-route.png"), plan, obstacles)
    print("wrote demo.png, routes.png and robot-route.png in", output(""))


if __name__ == "__main__":
    main()
