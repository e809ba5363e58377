cmake_minimum_required(VERSION 3.20)
project(vlm_nav_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  action/Drive.action
  action/FollowInstruction.action
  msg/GateStatus.msg
  msg/Qualifier.msg
  msg/Sighting.msg
  srv/Look.srv
  srv/Plan.srv
  DEPENDENCIES geometry_msgs sensor_msgs
)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
