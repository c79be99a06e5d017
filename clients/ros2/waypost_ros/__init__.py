"""A ROS 2 node that serves Nav2's planning actions from Waypost's planner service."""
