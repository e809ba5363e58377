<?xml version="1.0"?>
<!-- A Unitree Go1 with an RGB-D camera and a LiDAR. Sizes and masses are the vendor's.
     base_link lies on the floor under the trunk. vlm_nav.description fills in the arguments. -->
<robot name="go1" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="gazebo" default="false"/>
  <xacro:arg name="moving_legs" default="false"/>
  <xacro:arg name="lidar_frame" default="laser"/>

  <material name="shell"><color rgba="0.62 0.64 0.67 1"/></material>

  <xacro:macro name="part" params="name mass xyz:='0 0 0' rpy:='0 0 0' *shape">
    <link name="${name}">
      <visual>
        <origin xyz="${xyz}" rpy="${rpy}"/>
        <geometry><xacro:insert_block name="shape"/></geometry>
        <material name="shell"/>
      </visual>
      <inertial>
        <origin xyz="${xyz}"/>
        <mass value="${mass}"/>
        <!-- The trunk's inertia, scaled by mass: the body is moved as one rigid piece. -->
        <inertia ixx="${0.0168 * mass / 5.204}" iyy="${0.0630 * mass / 5.204}"
                 izz="${0.0717 * mass / 5.204}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
    </link>
  </xacro:macro>

  <xacro:macro name="fix" params="parent child xyz:='0 0 0' rpy:='0 0 0'">
    <joint name="${child}_joint" type="fixed">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${xyz}" rpy="${rpy}"/>
    </joint>
  </xacro:macro>

  <!-- Without joint states, a leg joint is fixed at its standing angle. -->
  <xacro:macro name="hinge" params="parent child xyz axis lower upper standing">
    <xacro:if value="$(arg moving_legs)">
      <joint name="${child}_joint" type="revolute">
        <parent link="${parent}"/>
        <child link="${child}"/>
        <origin xyz="${xyz}"/>
        <axis xyz="${axis}"/>
        <limit lower="${lower}" upper="${upper}" effort="23.7" velocity="30.1"/>
      </joint>
    </xacro:if>
    <xacro:unless value="$(arg moving_legs)">
      <xacro:fix parent="${parent}" child="${child}" xyz="${xyz}" rpy="0 ${standing} 0"/>
    </xacro:unless>
  </xacro:macro>

  <xacro:macro name="leg" params="name front left">
    <xacro:part name="${name}_hip" mass="0.591" rpy="${pi / 2} 0 0">
      <cylinder radius="0.046" length="0.04"/>
    </xacro:part>
    <xacro:part name="${name}_thigh" mass="0.92" xyz="0 0 -0.1065" rpy="0 ${pi / 2} 0">
      <box size="0.213 0.0245 0.034"/>
    </xacro:part>
    <xacro:part name="${name}_calf" mass="0.136" xyz="0 0 -0.1065" rpy="0 ${pi / 2} 0">
      <box size="0.213 0.016 0.016"/>
    </xacro:part>
    <xacro:part name="${name}_foot" mass="0.06"><sphere radius="0.02"/></xacro:part>
    <xacro:hinge parent="trunk" child="${name}_hip" xyz="${front * 0.1881} ${left * 0.04675} 0"
                 axis="1 0 0" lower="-0.863" upper="0.863" standing="0"/>
    <xacro:hinge parent="${name}_hip" child="${name}_thigh" xyz="0 ${left * 0.08} 0"
                 axis="0 1 0" lower="-0.686" upper="4.501" standing="0.9"/>
    <xacro:hinge parent="${name}_thigh" child="${name}_calf" xyz="0 0 -0.213"
                 axis="0 1 0" lower="-2.818" upper="-0.888" standing="-1.8"/>
    <xacro:fix parent="${name}_calf" child="${name}_foot" xyz="0 0 -0.213"/>
  </xacro:macro>

  <link name="base_link"/>
  <xacro:part name="trunk" mass="5.204"><box size="0.3762 0.0935 0.114"/></xacro:part>
  <xacro:fix parent="base_link" child="trunk" xyz="0 0 0.285"/>
  <xacro:leg name="FR" front="1" left="-1"/>
  <xacro:leg name="FL" front="1" left="1"/>
  <xacro:leg name="RR" front="-1" left="-1"/>
  <xacro:leg name="RL" front="-1" left="1"/>

  <xacro:part name="camera_link" mass="0.072" xyz="-0.0125 0 0">
    <box size="0.025 0.09 0.025"/>
  </xacro:part>
  <xacro:fix parent="base_link" child="camera_link"
             xyz="$(arg camera_xyz)" rpy="$(arg camera_rpy)"/>
  <xacro:part name="$(arg lidar_frame)" mass="0.19" xyz="0 0 -0.03">
    <cylinder radius="0.038" length="0.04"/>
  </xacro:part>
  <xacro:fix parent="base_link" child="$(arg lidar_frame)"
             xyz="$(arg lidar_xyz)" rpy="$(arg lidar_rpy)"/>

  <xacro:if value="$(arg gazebo)">
    <!-- On the robot, the RealSense driver publishes this frame. -->
    <link name="camera_color_optical_frame"/>
    <xacro:fix parent="camera_link" child="camera_color_optical_frame"
               rpy="${-pi / 2} 0 ${-pi / 2}"/>

    <!-- A RealSense D435's colour stream; vlm_nav.sim.noise adds its depth faults. -->
    <gazebo reference="camera_link">
      <sensor name="camera" type="rgbd_camera">
        <topic>camera</topic>
        <update_rate>5</update_rate>
        <camera>
          <horizontal_fov>${radians(69.4)}</horizontal_fov>
          <image><width>640</width><height>360</height></image>
          <clip><near>0.16</near><far>12</far></clip>
        </camera>
      </sensor>
    </gazebo>
    <gazebo reference="$(arg lidar_frame)">
      <sensor name="lidar" type="gpu_lidar">
        <topic>scan</topic>
        <update_rate>10</update_rate>
        <lidar>
          <scan>
            <horizontal>
              <samples>360</samples>
              <min_angle>${-pi}</min_angle>
              <max_angle>${pi - radians(1)}</max_angle>
            </horizontal>
          </scan>
          <range><min>0.15</min><max>12</max></range>
        </lidar>
      </sensor>
    </gazebo>
    <gazebo>
      <plugin filename="gz-sim-velocity-control-system" name="gz::sim::systems::VelocityControl">
        <topic>body_velocity</topic>
      </plugin>
      <plugin filename="gz-sim-odometry-publisher-system" name="gz::sim::systems::OdometryPublisher">
        <odom_topic>true_pose</odom_topic>
        <odom_publish_frequency>25</odom_publish_frequency>
      </plugin>
    </gazebo>
  </xacro:if>
</robot>
