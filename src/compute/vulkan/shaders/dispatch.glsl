// Follows a shader's `struct Arguments` and its workgroup size.

layout(push_constant, std430) uniform PushConstants {
  Arguments op;
  // A device limits the workgroups of one dispatch, so the host may cut it into several.
  layout(offset = 124) uint first_group;
};

uint group_index() { return first_group + gl_WorkGroupID.x; }
uint thread_index() { return group_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x; }
