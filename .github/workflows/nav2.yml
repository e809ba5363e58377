name: Nav2

on: [push, pull_request]

jobs:
  jazzy:
    runs-on: ubuntu-24.04
    container:
      image: ros:jazzy
      options: --shm-size=2g
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: |
          apt-get update
          rosdep update
          rosdep install -y --ignore-src --from-paths . ros2_ws/src --skip-keys "realsense2_camera rviz2"
      - name: Build and test
        run: |
          source /opt/ros/jazzy/setup.bash
          (cd ros2_ws && colcon build)
          source ros2_ws/install/setup.bash
          ./run python -c "import nav2_simple_commander"  # so that the tests below cannot skip
          ./run test tests/ros/test_navigators.py tests/ros/test_launch.py
