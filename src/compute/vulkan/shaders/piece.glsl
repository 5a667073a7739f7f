// The unit of a matrix product: 32 values in signed bytes, or 8 floats.

struct Piece {
  uvec4 low;  // the first half of the values
  uvec4 high;
  // Of quantised weights: the scale of each half, then the offset of each.
  // Of quantised inputs: the scale, the sum of the values, then the sum of each half.
  vec4 factors;
};

// Inputs are [token][piece].
layout(buffer_reference, std430, buffer_reference_align = 16) restrict buffer Pieces { Piece at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) restrict readonly buffer FixedPieces { Piece at[]; };
