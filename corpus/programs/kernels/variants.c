/* The same idioms at other widths and signs, and as people also spell them. */
#include "harness.h"

KERNEL void floor_bytes(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = MAX(a[i] - b[i], 0);
}

KERNEL void signed_bytes(i8 *restrict r, const i8 *a, const i8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i] - b[i], -128, 127);
}

KERNEL void brighten(u8 *restrict r, const u8 *a, int by, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i] + by, 0, 255);
}

KERNEL void pack_signed_bytes(i8 *restrict r, const i32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i] >> 11, -128, 127);
}

KERNEL void pack_unsigned_shorts(u16 *restrict r, const i32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i], 0, 65535);
}

KERNEL void limit_shorts(u8 *restrict r, const u16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = MIN(a[i], 255);
}

KERNEL void limit_words(u16 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = MIN(a[i], 65535u);
}

KERNEL void add_residue(u8 *restrict r, const u8 *a, const i16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i] + (b[i] >> 6), 0, 255);
}

KERNEL void pack_longs(i32 *restrict r, const i64 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i] >> 31, INT32_MIN, INT32_MAX);
}

KERNEL void saturating_words(u32 *restrict r, const u32 *a, const u32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] + b[i] < a[i] ? ~0u : a[i] + b[i];
}

KERNEL void average_words(u32 *restrict r, const u32 *a, const u32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = ((u64)a[i] + b[i] + 1) >> 1;
}

KERNEL void average_signed(i16 *restrict r, const i16 *a, const i16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] + b[i] + 1) >> 1;
}

KERNEL void average_of_four(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] + a[i + 64] + b[i] + b[i + 64] + 2) >> 2;
}

KERNEL void high_signed_words(i32 *restrict r, const i32 *a, const i32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (i64)a[i] * b[i] >> 32;
}

KERNEL void q31(i32 *restrict r, const i32 *a, const i32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (i64)a[i] * b[i] >> 31;
}

KERNEL void scale_shorts(i16 *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * 23170 >> 16;
}

KERNEL void scale_by(u16 *restrict r, const u16 *a, u16 by, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (u32)a[i] * by >> 16;
}

KERNEL void modulate(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * b[i] >> 8;
}

KERNEL void interpolate(u8 *restrict r, const u8 *a, const u8 *b, u8 by, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] * by + b[i] * (256 - by) + 128) >> 8;
}

KERNEL void add_products(i32 *restrict r, const i16 *a, const i16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] += (a[i] >> 4) * b[i];
}

KERNEL void signed_long_products(i64 *restrict r, const i32 *a, const i32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (i64)a[i] * b[i];
}

KERNEL void long_multiples(u64 *restrict r, const u64 *a, const u64 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * 10 + b[i] * 0x9e3779b97f4a7c15u;
}

KERNEL void small_multiples(i32 *restrict r, const i32 *a, const i32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = 3 * a[i] - 7 * b[i];
}

KERNEL void three_taps(i16 *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] * 11 + a[i + 1] * 42 + a[i + 2] * 11 + 32) >> 6;
}

KERNEL void hash_words(u32 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] ^ a[i] >> 15) * 0x85ebca6bu;
}

KERNEL i32 dot_signed_bytes(const i8 *a, const i8 *b, int n) {
  i32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] * b[i];
  return r;
}

KERNEL u32 dot_unsigned_bytes(const u8 *a, const u8 *b, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] * b[i];
  return r;
}

KERNEL i64 long_dot(const i16 *a, const i16 *b, int n) {
  i64 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] * b[i];
  return r;
}

KERNEL u32 energy(const i16 *a, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] * a[i];
  return r;
}

KERNEL u32 dot_words(const u32 *a, const u32 *b, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] * b[i];
  return r;
}

KERNEL u64 long_differences(const u8 *a, const u8 *b, int n) {
  u64 r = 0;
  for (int i = 0; i < n; i++)
    r += abs(a[i] - b[i]);
  return r;
}

KERNEL u32 chosen_differences(const u8 *a, const u8 *b, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] > b[i] ? a[i] - b[i] : b[i] - a[i];
  return r;
}

KERNEL u32 short_differences(const i16 *a, const i16 *b, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += abs(a[i] - b[i]);
  return r;
}

KERNEL u64 long_byte_sum(const u8 *a, int n) {
  u64 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i];
  return r;
}

KERNEL i32 short_sum(const i16 *a, int n) {
  i32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i];
  return r;
}

KERNEL size_t count_equal(const u8 *a, int n) {
  size_t r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] == 10;
  return r;
}

KERNEL i32 count_negative(const i32 *a, int n) {
  i32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] < 0;
  return r;
}

KERNEL u32 least_word(const u32 *a, int n) {
  u32 r = ~0u;
  for (int i = 0; i < n; i++)
    r = MIN(r, a[i]);
  return r;
}

KERNEL i8 greatest_byte(const i8 *a, int n) {
  i8 r = -128;
  for (int i = 0; i < n; i++)
    r = MAX(r, a[i]);
  return r;
}

KERNEL u64 greatest_long(const u64 *a, int n) {
  u64 r = 0;
  for (int i = 0; i < n; i++)
    r = MAX(r, a[i]);
  return r;
}

KERNEL i32 peak(const i16 *a, int n) {
  i32 r = 0;
  for (int i = 0; i < n; i++)
    r = MAX(r, abs(a[i]));
  return r;
}

KERNEL i32 any_above(const i32 *a, int n) {
  i32 r = 0;
  for (int i = 0; i < n; i++)
    r |= a[i] > 600000;
  return r;
}

KERNEL u32 sum_if(const i32 *a, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] > 0 ? a[i] : 0;
  return r;
}

KERNEL u32 weighted(const u8 *a, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] * (u32)(n - i);
  return r;
}

KERNEL u64 count_bits(const u64 *a, int n) {
  u64 r = 0;
  for (int i = 0; i < n; i++)
    r += __builtin_popcountll(a[i]);
  return r;
}

KERNEL void remainders(i32 *restrict r, const i32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] % 1000;
}

KERNEL void divide_signed_bytes(i8 *restrict r, const i8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] / 5;
}

KERNEL void remainder_bytes(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] % 10;
}

KERNEL void divide_longs(u64 *restrict r, const u64 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] / 1000;
}

KERNEL void sum_of_three(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] + a[i + 1] + b[i]) / 3;
}

KERNEL void widen_signed_bytes(i16 *restrict r, const i8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * 256;
}

KERNEL void bytes_to_longs(i64 *restrict r, const i8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i];
}

KERNEL void narrow_shorts(u8 *restrict r, const u16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] >> 8;
}

KERNEL void longs_to_bytes(u8 *restrict r, const u64 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i];
}

KERNEL void bytes_to_floats(float *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] / 255.0f;
}

KERNEL void floats_to_bytes(u8 *restrict r, const float *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP((int)(a[i] * 100 + 0.5f), 0, 255);
}

KERNEL void doubles_to_words(i32 *restrict r, const double *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i];
}

KERNEL void floats_to_unsigned(u32 *restrict r, const float *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * 1e6f;
}

KERNEL void longs_to_doubles(double *restrict r, const i64 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i];
}

KERNEL void rectify(float *restrict r, const float *a, const float *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] - b[i] > 0 ? a[i] - b[i] : 0;
}

KERNEL void least_floats(float *restrict r, const float *a, const float *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = fminf(a[i], b[i]);
}

KERNEL void signs(i32 *restrict r, const i32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] > 0) - (a[i] < 0);
}

KERNEL void compare_longs(u64 *restrict r, const u64 *a, const u64 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] > b[i] ? a[i] - b[i] : a[i];
}

KERNEL void shift_each(u32 *restrict r, const u32 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] << (b[i] & 31);
}

KERNEL void rotate_words(u32 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] << 7 | a[i] >> 25;
}

KERNEL void shift_bytes(u8 *restrict r, const u8 *a, int by, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] >> by;
}

KERNEL void swap_shorts(u16 *restrict r, const u16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = __builtin_bswap16(a[i]);
}

KERNEL void swap_channels(u32 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] & 0xff00ff00) | (a[i] >> 16 & 255) | (a[i] & 255) << 16;
}

KERNEL void every_fourth(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[4 * i + 1];
}

KERNEL void every_third(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[3 * i] * 54 + a[3 * i + 1] * 183 + a[3 * i + 2] * 19) >> 8;
}

KERNEL void split_shorts(i16 *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[2 * i], r[n + i] = a[2 * i + 1];
}

KERNEL void double_bytes(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[2 * i] = r[2 * i + 1] = a[i];
}

KERNEL void nibbles(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[2 * i] = a[i] >> 4, r[2 * i + 1] = a[i] & 15;
}

KERNEL void to_565(u16 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] >> 8 & 0xf800) | (a[i] >> 5 & 0x7e0) | (a[i] >> 3 & 31);
}

KERNEL void reverse_words(u32 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[n - 1 - i];
}

KERNEL void ramp(i32 *restrict r, const i32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] + 3 * i;
}

KERNEL void look_up(u32 *restrict r, const u8 *a, const u32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = b[a[i]];
}

KERNEL void lengths(double *restrict r, const double *a, const double *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = sqrt(a[i] * a[i] + b[i] * b[i]);
}

KERNEL void leading_zeros(u32 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = __builtin_clz(a[i] | 1);
}

KERNEL void gradient(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = MIN(abs(a[i + 2] - a[i]) + abs(a[i + 65] - a[i + 1]), 255);
}

int main(int argc, char **argv) {
  RUN(floor_bytes, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(signed_bytes, (i8 *)BYTES(0), (i8 *)BYTES(1), (i8 *)BYTES(2), N)
  RUN(brighten, BYTES(0), BYTES(1), 40, N)
  RUN(pack_signed_bytes, (i8 *)BYTES(0), INTS(1), N)
  RUN(pack_unsigned_shorts, USHORTS(0), INTS(1), N)
  RUN(limit_shorts, BYTES(0), USHORTS(1), N)
  RUN(limit_words, USHORTS(0), UINTS(1), N)
  RUN(add_residue, BYTES(0), BYTES(1), SHORTS(2), N)
  RUN(pack_longs, INTS(0), (i64 *)LONGS(1), N)
  RUN(saturating_words, UINTS(0), UINTS(1), UINTS(2), N)
  RUN(average_words, UINTS(0), UINTS(1), UINTS(2), N)
  RUN(average_signed, SHORTS(0), SHORTS(1), SHORTS(2), N)
  RUN(average_of_four, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(high_signed_words, INTS(0), INTS(1), INTS(2), N)
  RUN(q31, INTS(0), INTS(1), INTS(2), N)
  RUN(scale_shorts, SHORTS(0), SHORTS(1), N)
  RUN(scale_by, USHORTS(0), USHORTS(1), 40000, N)
  RUN(modulate, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(interpolate, BYTES(0), BYTES(1), BYTES(2), 90, N)
  RUN(add_products, INTS(0), SHORTS(1), SHORTS(2), N)
  RUN(signed_long_products, (i64 *)LONGS(0), INTS(1), INTS(2), N)
  RUN(long_multiples, LONGS(0), LONGS(1), LONGS(2), N)
  RUN(small_multiples, INTS(0), INTS(1), INTS(2), N)
  RUN(three_taps, SHORTS(0), SHORTS(1), N)
  RUN(hash_words, UINTS(0), UINTS(1), N)
  SUM(dot_signed_bytes, (i8 *)BYTES(0), (i8 *)BYTES(1), N)
  SUM(dot_unsigned_bytes, BYTES(0), BYTES(1), N)
  SUM(long_dot, SHORTS(0), SHORTS(1), N)
  SUM(energy, SHORTS(0), N)
  SUM(dot_words, UINTS(0), UINTS(1), N)
  SUM(long_differences, BYTES(0), BYTES(1), N)
  SUM(chosen_differences, BYTES(0), BYTES(1), N)
  SUM(short_differences, SHORTS(0), SHORTS(1), N)
  SUM(long_byte_sum, BYTES(0), N)
  SUM(short_sum, SHORTS(0), N)
  SUM(count_equal, BYTES(0), N)
  SUM(count_negative, INTS(0), N)
  SUM(least_word, UINTS(0), N)
  SUM(greatest_byte, (i8 *)BYTES(0), N)
  SUM(greatest_long, LONGS(0), N)
  SUM(peak, SHORTS(0), N)
  SUM(any_above, INTS(0), N)
  SUM(sum_if, INTS(0), N)
  SUM(weighted, BYTES(0), N)
  SUM(count_bits, LONGS(0), N)
  RUN(remainders, INTS(0), INTS(1), N)
  RUN(divide_signed_bytes, (i8 *)BYTES(0), (i8 *)BYTES(1), N)
  RUN(remainder_bytes, BYTES(0), BYTES(1), N)
  RUN(divide_longs, LONGS(0), LONGS(1), N)
  RUN(sum_of_three, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(widen_signed_bytes, SHORTS(0), (i8 *)BYTES(1), N)
  RUN(bytes_to_longs, (i64 *)LONGS(0), (i8 *)BYTES(1), N)
  RUN(narrow_shorts, BYTES(0), USHORTS(1), N)
  RUN(longs_to_bytes, BYTES(0), LONGS(1), N)
  RUN(bytes_to_floats, FLOATS(0), BYTES(1), N)
  RUN(floats_to_bytes, BYTES(0), FLOATS(1), N)
  RUN(doubles_to_words, INTS(0), DOUBLES(1), N)
  RUN(floats_to_unsigned, UINTS(0), FLOATS(1), N)
  RUN(longs_to_doubles, DOUBLES(0), (i64 *)LONGS(1), N)
  RUN(rectify, FLOATS(0), FLOATS(1), FLOATS(2), N)
  RUN(least_floats, FLOATS(0), FLOATS(1), FLOATS(2), N)
  RUN(signs, INTS(0), INTS(1), N)
  RUN(compare_longs, LONGS(0), LONGS(1), LONGS(2), N)
  RUN(shift_each, UINTS(0), UINTS(1), BYTES(2), N)
  RUN(rotate_words, UINTS(0), UINTS(1), N)
  RUN(shift_bytes, BYTES(0), BYTES(1), 3, N)
  RUN(swap_shorts, USHORTS(0), USHORTS(1), N)
  RUN(swap_channels, UINTS(0), UINTS(1), N)
  RUN(every_fourth, BYTES(0), BYTES(1), N)
  RUN(every_third, BYTES(0), BYTES(1), N)
  RUN(split_shorts, SHORTS(0), SHORTS(1), N)
  RUN(double_bytes, BYTES(0), BYTES(1), N)
  RUN(nibbles, BYTES(0), BYTES(1), N)
  RUN(to_565, USHORTS(0), UINTS(1), N)
  RUN(reverse_words, UINTS(0), UINTS(1), N)
  RUN(ramp, INTS(0), INTS(1), N)
  RUN(look_up, UINTS(0), BYTES(1), UINTS(2), N)
  RUN(lengths, DOUBLES(0), DOUBLES(1), DOUBLES(2), N)
  RUN(leading_zeros, UINTS(0), UINTS(1), N)
  RUN(gradient, BYTES(0), BYTES(1), N)
  return 0;
}
