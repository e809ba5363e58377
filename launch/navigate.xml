<!-- Replan each second, and try twice more after a pause. Unlike Nav2's stock tree this never
     clears a costmap, which would forget low obstacles and drops. It steps back only when the
     controller is stuck, and only 0.2 m, as the camera does not see the floor behind. -->
<root BTCPP_format="4" main_tree_to_execute="Navigate">
  <BehaviorTree ID="Navigate">
    <RecoveryNode number_of_retries="2">
      <PipelineSequence>
        <RateController hz="1.0">
          <ComputePathToPose goal="{goal}" path="{path}" planner_id="GridBased"
                             error_code_id="{compute_path_error_code}"/>
        </RateController>
        <RecoveryNode number_of_retries="1">
          <FollowPath path="{path}" controller_id="FollowPath"
                      error_code_id="{follow_path_error_code}"/>
          <Sequence>
            <WouldAControllerRecoveryHelp error_code="{follow_path_error_code}"/>
            <BackUp backup_dist="0.2" backup_speed="0.2" time_allowance="3.0"/>
          </Sequence>
        </RecoveryNode>
      </PipelineSequence>
      <Wait wait_duration="2.0"/>
    </RecoveryNode>
  </BehaviorTree>
</root>
