from setuptools import setup

PACKAGE = "waypost_ros"

setup(
    name=PACKAGE,
    version="0.1.0",
    packages=[PACKAGE],
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", ["launch/planner.launch.xml"]),
    ],
    entry_points={"console_scripts": [f"planner = {PACKAGE}.node:main"]},
)
