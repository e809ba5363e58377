# Nav2 for a Go1, by node. vlm_nav.launch_plan fills in each `$name` from the settings.
bt_navigator:
  robot_base_frame: base_link
  odom_topic: $base.odom_topic
  navigators: [navigate_to_pose]
  navigate_to_pose: {plugin: "nav2_bt_navigator::NavigateToPoseNavigator"}
  default_nav_to_pose_bt_xml: $behavior_tree
  error_code_names: [compute_path_error_code, follow_path_error_code]
  bt_loop_duration: 80  # ms; also the period of the feedback that shows Nav2 to be alive
  default_server_timeout: 1000  # the stock 20 ms aborts goals on a busy machine
  wait_for_service_timeout: 10000

planner_server:
  costmap_update_timeout: 3.0
  planner_plugins: [GridBased]
  # With no tolerance, the end of the path is the goal.
  GridBased: {plugin: "nav2_navfn_planner::NavfnPlanner", tolerance: 0.0, allow_unknown: true}

controller_server:
  controller_frequency: 15.0
  costmap_update_timeout: 2.0
  failure_tolerance: 3.0
  odom_topic: $base.odom_topic
  progress_checker_plugins: [progress]
  progress:  # counts turning as progress too
    plugin: nav2_controller::PoseProgressChecker
    required_movement_radius: 0.2
    required_movement_angle: 0.5
    movement_time_allowance: 8.0
  goal_checker_plugins: [goal]
  goal: {plugin: "nav2_controller::SimpleGoalChecker", xy_goal_tolerance: 0.1, yaw_goal_tolerance: 0.15}
  controller_plugins: [FollowPath]
  FollowPath:
    plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
    desired_linear_vel: $safety.max_speed
    lookahead_dist: 0.5
    transform_tolerance: 0.5
    max_allowed_time_to_collision_up_to_carrot: 0.6
    # Never slower than the gait's dead band.
    min_approach_linear_velocity: $base.min_speed
    regulated_linear_scaling_min_speed: $base.min_speed
    rotate_to_heading_angular_vel: $safety.max_turn_rate
    rotate_to_heading_min_angle: 0.6
    max_angular_accel: 6.0  # the first step must leave the dead band; the gate smooths it

behavior_server:
  robot_base_frame: base_link
  cycle_frequency: 15.0
  transform_tolerance: 0.5
  behavior_plugins: [spin, backup, wait]
  spin: {plugin: "nav2_behaviors::Spin"}
  backup: {plugin: "nav2_behaviors::BackUp"}
  wait: {plugin: "nav2_behaviors::Wait"}
  simulate_ahead_time: 0.6
  max_rotational_vel: $safety.max_turn_rate
  min_rotational_vel: $base.min_turn_rate
  rotational_acc_lim: 1.0

local_costmap/local_costmap:
  global_frame: odom
  rolling_window: true
  width: 3
  height: 3
  update_frequency: 5.0
  publish_frequency: 3.0
  plugins: [lidar, hazards, inflation]
  robot_base_frame: base_link
  footprint: $footprint
  resolution: 0.05
  transform_tolerance: 0.5
  always_send_full_costmap: true
  # A layer each, or the LiDAR would clear what lies below its plane.
  lidar: &lidar
    plugin: nav2_costmap_2d::ObstacleLayer
    observation_sources: scan
    scan:
      topic: $base_scan
      data_type: LaserScan
      marking: true
      clearing: true
      inf_is_valid: true
      min_obstacle_height: -1.0
      max_obstacle_height: 2.0
      obstacle_max_range: 6.0
      raytrace_max_range: 7.0
  hazards: &hazards
    plugin: nav2_costmap_2d::ObstacleLayer
    observation_sources: scan
    scan:
      topic: $hazard_scan
      data_type: LaserScan
      marking: true
      clearing: true
      inf_is_valid: true
      min_obstacle_height: -1.0
      max_obstacle_height: 2.0
      obstacle_max_range: 2.4  # short of the scan's range, at which a clear beam ends
      raytrace_max_range: 2.5
  inflation: &inflation
    plugin: nav2_costmap_2d::InflationLayer
    inflation_radius: 0.8
    cost_scaling_factor: 3.0

global_costmap/global_costmap:
  global_frame: map
  track_unknown_space: true
  update_frequency: 2.0
  publish_frequency: 2.0
  plugins: [walls, lidar, hazards, keep_out, inflation]
  robot_base_frame: base_link
  footprint: $footprint
  resolution: 0.05
  transform_tolerance: 0.5
  always_send_full_costmap: true
  walls: {plugin: "nav2_costmap_2d::StaticLayer", map_topic: $map}
  lidar: *lidar
  hazards: *hazards
  keep_out: {plugin: "nav2_costmap_2d::KeepoutFilter", filter_info_topic: $keep_out/info}
  inflation: *inflation

slam_toolbox:
  use_lifecycle_manager: true
  mode: mapping
  base_frame: base_link
  scan_topic: $base_scan
  map_name: $map
  resolution: 0.05
  max_laser_range: 11.5
  map_update_interval: 2.0
  transform_publish_period: 0.1
  transform_timeout: 0.5
  minimum_time_interval: 0.3
  minimum_travel_distance: 0.3
  minimum_travel_heading: 0.3

map_server:
  yaml_filename: $map_file

amcl:
  base_frame_id: base_link
  scan_topic: $base_scan
  robot_model_type: nav2_amcl::OmniMotionModel
  alpha1: 0.02
  alpha2: 0.02
  alpha3: 0.02
  alpha4: 0.02
  alpha5: 0.02
  max_beams: 180
  update_min_d: 0.15
  update_min_a: 0.15
  set_initial_pose: true  # the map's origin; correct it with RViz's 2D Pose Estimate
