<?xml version="1.0"?>
<package format="3">
  <name>waypost_ros</name>
  <version>0.1.0</version>
  <description>Serves Nav2's planning actions from Waypost's planner service.</description>
  <maintainer email="maintainers@waypost.invalid">Waypost maintainers</maintainer>
  <license>As for Waypost</license>

  <!-- waypost_client comes from pip: see docs/ros2.md. -->
  <exec_depend>rclpy</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>nav2_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
