// The primitives that the compiler implements. Everything else in the library is MSL on top of them and of Clang's
// builtins. Every function is inlined, so an argument marked "constant" need only be so after inlining.
//
// Clang builtins that work on every back end: __builtin_elementwise_{abs,floor,ceil,trunc,roundeven,round,sqrt,fma,
// copysign,minnum,maxnum,min,max,add_sat,sub_sat,bitreverse,popcount} (scalars, half too), __builtin_{clzg,ctzg,
// rotateleftN,isnan,isinf,isfinite,isnormal,signbit,bit_cast,inff,nanf} and __atomic_* (pass __ATOMIC_RELAXED).
//
// Arithmetic takes the math mode of the place in the user's source that calls it; fast math never assumes that there are no
// NaNs or infinities. `__smelt_precise_*` ignore the mode. Shifts mask their count, integer division never traps, and
// float to integer conversions saturate.

#define __SMELT_PURE __attribute__((const))
#define __SMELT_ALONE __attribute__((nomerge))

struct __smelt_pair {
  float first, second;
};

struct __smelt_quad {
  float x, y, z, w;
};

enum { __smelt_sum, __smelt_product, __smelt_min, __smelt_max, __smelt_and, __smelt_or, __smelt_xor };
enum : int {
  __smelt_matrix_float,
  __smelt_matrix_half,
  __smelt_matrix_bfloat,
  // Flags beside those.
  __smelt_transposed_left = 16,
  __smelt_transposed_right = 32,
  __smelt_relaxed = 64,  // a float factor may be cut to 11 bits
};
enum { __smelt_group_size = 5, __smelt_simdgroup_index = 11, __smelt_simdgroups = 13 };

extern "C" {

/// `which` is a Position of msl/builtins.hpp. (0, 0) is the thread's index in its SIMD-group.
uint __smelt_position(int which, int axis) __SMELT_PURE;
/// Whether unqualified math functions mean fast::. __METAL_MAYBE_FAST_MATH__ is predefined as a call to this,
/// __METAL_FAST_MATH__ as 1 and __METAL_PRECISE_MATH__ as 0.
bool __smelt_fast_functions() __SMELT_PURE;
bool __smelt_constant_defined(constant void* functionConstant) __SMELT_PURE;

// `flags` are mem_flags; `scope` is a thread_scope (thread 0, threadgroup 1, device 2, system 3, simdgroup 4).
void __smelt_barrier(uint flags);
void __smelt_simd_barrier(uint flags);
void __smelt_fence(uint flags, uint scope);

/// `value` of lane `lane % 32`; unspecified if that lane is inactive.
uint __smelt_shuffle(uint value, uint lane);
/// A bit for each active lane whose `condition` is true.
uint __smelt_ballot(bool condition);
// Over the active lanes. `operation` is constant. A scan is exclusive, and does sums and products only.
float __smelt_reduce_float(float value, int operation);
int __smelt_reduce_int(int value, int operation);
uint __smelt_reduce_uint(uint value, int operation);
float __smelt_scan_float(float value, int operation);
uint __smelt_scan_uint(uint value, int operation);
/// a * b + c for 8x8 matrices. Each lane passes its two thread_elements(), widened to float. `inputs` is constant, and
/// says that both a and b hold values of that type exactly.
__smelt_pair __smelt_matrix_multiply(float a0, float a1, float b0, float b1, float c0, float c1, int inputs);
/// Asks the back end to add a threadgroup's whole product to `sums`, and returns whether it has. If not, the caller goes on
/// to read the same memory itself. See compiler/passes/tile_product.hpp. The last five are constant.
bool __smelt_tile_product(float* sums, const device void* left, const device void* right, long left_stride, long right_stride,
                          long rows, long columns, long depth, int m, int n, int down, int across, int inputs) __SMELT_ALONE;

// See compiler/passes/device/textures.cpp. Integer channels travel as the bits of floats.
#define __SMELT_TEXTURE device void*, ulong, uint, uint, uint, uint, uint, uint, uint, uint, uint, uint
#define __SMELT_REQUEST ulong, float, float, float, uint, int, float, int, int, int
__smelt_quad __smelt_texture_read(__SMELT_TEXTURE, uint x, uint y, uint z, uint level) __SMELT_ALONE;
void __smelt_texture_write(__SMELT_TEXTURE, uint x, uint y, uint z, uint level, float, float, float, float) __SMELT_ALONE;
/// A texel's index, for an atomic operation. All ones if there is no such texel.
uint __smelt_texture_locate(__SMELT_TEXTURE, uint x, uint y, uint z, int writes) __SMELT_ALONE;
__smelt_quad __smelt_texture_sample(__SMELT_TEXTURE, __SMELT_REQUEST, float lod) __SMELT_ALONE;
__smelt_quad __smelt_texture_gather(__SMELT_TEXTURE, __SMELT_REQUEST, uint channel) __SMELT_ALONE;
#undef __SMELT_TEXTURE
#undef __SMELT_REQUEST

// A log message is its arguments, in order, and then its format. Texts must be string literals after inlining.
void __smelt_log_signed(long value) __SMELT_ALONE;
void __smelt_log_unsigned(ulong value) __SMELT_ALONE;
void __smelt_log_float(float value) __SMELT_ALONE;
void __smelt_log_string(constant char* text) __SMELT_ALONE;
/// printf's conversions; `%v4f` and the like take one argument for each component.
void __smelt_log_message(constant char* format) __SMELT_ALONE;
/// Fails the command buffer and ends the thread.
void __smelt_assert_failed(constant char* condition) __SMELT_ALONE;
/// Likewise. `action` follows the thread's name, and has the numbers at {0} and {1}; {0:type} is a tensor's data type.
void __smelt_misuse(constant char* action, long first, long second) __SMELT_ALONE;
/// One that a Mac's memory may hide, and that only the sanitizer looks for.
void __smelt_hidden_misuse(constant char* action, long first, long second) __SMELT_ALONE;

// About as accurate as a GPU's own instructions. Denormal inputs and results may be flushed to zero.
float __smelt_fast_exp2(float) __SMELT_PURE;
float __smelt_fast_log2(float) __SMELT_PURE;
float __smelt_fast_sin(float) __SMELT_PURE;
float __smelt_fast_cos(float) __SMELT_PURE;
float __smelt_fast_rsqrt(float) __SMELT_PURE;
float __smelt_fast_sqrt(float) __SMELT_PURE;
float __smelt_fast_divide(float, float) __SMELT_PURE;

#include "precise_functions.h"
#define __SMELT_DECLARE(name) float __smelt_precise_##name(float) __SMELT_PURE;
__SMELT_UNARY_FUNCTIONS(__SMELT_DECLARE)
#undef __SMELT_DECLARE
#define __SMELT_DECLARE(name) float __smelt_precise_##name(float, float) __SMELT_PURE;
__SMELT_BINARY_FUNCTIONS(__SMELT_DECLARE)
#undef __SMELT_DECLARE
float __smelt_precise_sqrt(float) __SMELT_PURE;
float __smelt_precise_rsqrt(float) __SMELT_PURE;
float __smelt_precise_divide(float, float) __SMELT_PURE;
float __smelt_precise_ldexp(float, int) __SMELT_PURE;
// The two halves of frexp.
float __smelt_precise_mantissa(float) __SMELT_PURE;
int __smelt_precise_exponent(float) __SMELT_PURE;
}
