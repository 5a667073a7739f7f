// What every shader starts with. Shaders reach memory through addresses, so a tensor or a pool may lie in any number of
// buffers. None uses subgroups or float atomics, and all float arithmetic is `precise`.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

#define Address uint64_t

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer FloatQuads { vec4 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) buffer WordPairs { uvec2 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer WordQuads { uvec4 at[]; };

// For memory that the dispatch does not write.
layout(buffer_reference, std430, buffer_reference_align = 4) restrict readonly buffer FixedFloats { float at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) restrict readonly buffer FixedFloatQuads { vec4 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) restrict readonly buffer FixedWords { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) restrict readonly buffer FixedWordPairs { uvec2 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) restrict readonly buffer FixedWordQuads { uvec4 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) restrict readonly buffer Addresses { Address at[]; };

struct Rows {
  Address first;
  uint stride;  // in values
  uint width;
};

Address row_of(Rows rows, uint row) { return rows.first + Address(row) * (4 * rows.stride); }
float value_at(Rows rows, uint row, uint column) { return Floats(row_of(rows, row)).at[column]; }
void set_value(Rows rows, uint row, uint column, float value) { Floats(row_of(rows, row)).at[column] = value; }

uint divide_up(uint value, uint unit) { return (value + unit - 1) / unit; }
