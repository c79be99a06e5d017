<launch>
  <arg name="model" description="The served model: name, name@3 or name@alias"/>
  <arg name="train_from_map" default="false" description="Train the model on each new map"/>
  <arg name="robot_radius" default="0.22" description="In metres, for training"/>
  <arg name="robot_base_frame" default="base_link"/>
  <arg name="namespace" default=""/>
  <arg name="use_sim_time" default="false"/>

  <node pkg="waypost_ros" exec="planner" namespace="$(var namespace)" output="screen">
    <param name="model" value="$(var model)" type="str"/>
    <param name="train_from_map" value="$(var train_from_map)"/>
    <param name="robot_radius" value="$(var robot_radius)" type="float"/>
    <param name="robot_base_frame" value="$(var robot_base_frame)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <!-- As in Nav2's own launch files, each robot's transforms are in its namespace. -->
    <remap from="/tf" to="tf"/>
    <remap from="/tf_static" to="tf_static"/>
  </node>
</launch>
