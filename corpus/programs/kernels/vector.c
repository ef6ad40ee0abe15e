/* Loops that the vectorizer takes, with the idioms that it counts on the back end to know. */
#include "harness.h"

KERNEL void saturating_bytes(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = MIN(a[i] + b[i], 255);
}

KERNEL void saturating_shorts(i16 *restrict r, const i16 *a, const i16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i] + b[i], -32768, 32767);
}

KERNEL void pack_shorts(i16 *restrict r, const i32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i], -32768, 32767);
}

KERNEL void pack_bytes(u8 *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i], 0, 255);
}

KERNEL void pack_ints_to_bytes(u8 *restrict r, const i32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i] >> 10, 0, 255);
}

KERNEL void gain(i16 *restrict r, const i16 *a, int n, i16 factor) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i] * factor >> 8, -32768, 32767);
}

KERNEL void cross_fade(u8 *restrict r, const u8 *a, const u8 *b, int n, int share) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP((a[i] * share + b[i] * (280 - share)) >> 8, 0, 255);
}

KERNEL void alpha(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (r[i] * b[i] + a[i] * (255 - b[i])) / 255;
}

KERNEL void average_bytes(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] + b[i] + 1) >> 1;
}

KERNEL void average_shorts(u16 *restrict r, const u16 *a, const u16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] + b[i] + 1) >> 1;
}

KERNEL void average_down(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] + b[i]) >> 1;
}

KERNEL void high_signed(i16 *restrict r, const i16 *a, const i16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * b[i] >> 16;
}

KERNEL void high_unsigned(u16 *restrict r, const u16 *a, const u16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (u32)a[i] * b[i] >> 16;
}

KERNEL void high_words(u32 *restrict r, const u32 *a, const u32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (u64)a[i] * b[i] >> 32;
}

KERNEL void q15(i16 *restrict r, const i16 *a, const i16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] * b[i] + 0x4000) >> 15;
}

KERNEL void wide_products(i32 *restrict r, const i16 *a, const i16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * b[i];
}

KERNEL void long_products(u64 *restrict r, const u32 *a, const u32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (u64)a[i] * b[i];
}

KERNEL void pair_products(i32 *restrict r, const i16 *a, const i16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (u32)(a[2 * i] * b[2 * i]) + (u32)(a[2 * i + 1] * b[2 * i + 1]);
}

KERNEL void byte_products(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * b[i];
}

KERNEL void word_products(u32 *restrict r, const u32 *a, const u32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * b[i] + 5 * r[i];
}

KERNEL u32 dot_shorts(const i16 *a, const i16 *b, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] * b[i];
  return r;
}

KERNEL i32 dot_bytes(const u8 *a, const i8 *b, int n) {
  i32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] * b[i];
  return r;
}

KERNEL i32 differences(const u8 *a, const u8 *b, int n) {
  i32 r = 0;
  for (int i = 0; i < n; i++)
    r += abs(a[i] - b[i]);
  return r;
}

KERNEL u32 squared_differences(const u8 *a, const u8 *b, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += (a[i] - b[i]) * (a[i] - b[i]);
  return r;
}

KERNEL u32 byte_sum(const u8 *a, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i];
  return r;
}

KERNEL i64 long_total(const i32 *a, int n) {
  i64 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i];
  return r;
}

KERNEL i32 count_above(const u8 *a, int n) {
  i32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] > 100;
  return r;
}

KERNEL i32 greatest(const i32 *a, int n) {
  i32 r = INT32_MIN;
  for (int i = 0; i < n; i++)
    r = MAX(r, a[i]);
  return r;
}

KERNEL u16 least_short(const u16 *a, int n) {
  u16 r = 65535;
  for (int i = 0; i < n; i++)
    r = MIN(r, a[i]);
  return r;
}

KERNEL u64 parity(const u64 *a, int n) {
  u64 r = 0;
  for (int i = 0; i < n; i++)
    r ^= a[i];
  return r;
}

KERNEL void distance_bytes(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = abs(a[i] - b[i]);
}

KERNEL void magnitudes(i16 *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = abs(a[i]);
}

KERNEL void divide_words(u32 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] / 10 + a[i] % 997;
}

KERNEL void divide_signed(i32 *restrict r, const i32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] / 7 + a[i] / 16;
}

KERNEL void divide_shorts(u16 *restrict r, const u16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] / 100;
}

KERNEL void divide_signed_shorts(i16 *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] % 60;
}

KERNEL void divide_bytes(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] / 3;
}

KERNEL void widen_bytes(u32 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i];
}

KERNEL void widen_signed(i32 *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i];
}

KERNEL void narrow_words(u8 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] >> 4;
}

KERNEL void narrow_longs(u32 *restrict r, const u64 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] >> 7;
}

KERNEL void to_floats(float *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * (1.0f / 32768);
}

KERNEL void from_floats(i16 *restrict r, const float *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (i16)(a[i] * 1000);
}

KERNEL void to_doubles(double *restrict r, const float *a, const i32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (double)a[i] + b[i];
}

KERNEL void from_doubles(float *restrict r, const double *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (float)a[i];
}

KERNEL void unsigned_to_floats(float *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i];
}

KERNEL void axpy(float *restrict r, const float *a, int n, float factor) {
  for (int i = 0; i < n; i++)
    r[i] += factor * a[i];
}

KERNEL void limit_floats(float *restrict r, const float *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i], 1.0f, 3.0f);
}

KERNEL void threshold(u8 *restrict r, const u8 *a, int n, u8 limit) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] > limit ? 255 : 0;
}

KERNEL void choose(i32 *restrict r, const i32 *a, const i32 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] & 4) == 0 ? a[i] + b[i] : a[i] - b[i];
}

KERNEL void lower_case(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] >= 'A' && a[i] <= 'Z' ? a[i] + 32 : a[i];
}

KERNEL void shift_by(u32 *restrict r, const u32 *a, int n, int count) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] << count | a[i] >> (count + 3);
}

KERNEL void reverse_bytes(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[n - 1 - i];
}

KERNEL void reverse_shorts(i16 *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[n - 1 - i];
}

KERNEL void swap_words(u32 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = __builtin_bswap32(a[i]);
}

KERNEL void interleave(i16 *restrict r, const i16 *a, const i16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[2 * i] = a[i], r[2 * i + 1] = b[i];
}

KERNEL void mono(i16 *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[2 * i] + a[2 * i + 1]) >> 1;
}

KERNEL void halve(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[2 * i] + a[2 * i + 1] + 1) >> 1;
}

KERNEL void grey(u8 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (77 * (a[i] & 255) + 150 * (a[i] >> 8 & 255) + 29 * (a[i] >> 16 & 255)) >> 8;
}

KERNEL void complex_products(float *restrict r, const float *a, const float *b, int n) {
  for (int i = 0; i < n; i++) {
    r[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
    r[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];
  }
}

KERNEL void smooth(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (a[i] + 2 * a[i + 1] + a[i + 2] + 2) >> 2;
}

KERNEL void populations(u32 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = __builtin_popcount(a[i]);
}

int main(int argc, char **argv) {
  RUN(saturating_bytes, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(saturating_shorts, SHORTS(0), SHORTS(1), SHORTS(2), N)
  RUN(pack_shorts, SHORTS(0), INTS(1), N)
  RUN(pack_bytes, BYTES(0), SHORTS(1), N)
  RUN(pack_ints_to_bytes, BYTES(0), INTS(1), N)
  RUN(gain, SHORTS(0), SHORTS(1), N, 300)
  RUN(cross_fade, BYTES(0), BYTES(1), BYTES(2), N, 100)
  RUN(alpha, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(average_bytes, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(average_shorts, USHORTS(0), USHORTS(1), USHORTS(2), N)
  RUN(average_down, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(high_signed, SHORTS(0), SHORTS(1), SHORTS(2), N)
  RUN(high_unsigned, USHORTS(0), USHORTS(1), USHORTS(2), N)
  RUN(high_words, UINTS(0), UINTS(1), UINTS(2), N)
  RUN(q15, SHORTS(0), SHORTS(1), SHORTS(2), N)
  RUN(wide_products, INTS(0), SHORTS(1), SHORTS(2), N)
  RUN(long_products, LONGS(0), UINTS(1), UINTS(2), N)
  RUN(pair_products, INTS(0), SHORTS(1), SHORTS(2), N)
  RUN(byte_products, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(word_products, UINTS(0), UINTS(1), UINTS(2), N)
  SUM(dot_shorts, SHORTS(0), SHORTS(1), N)
  SUM(dot_bytes, BYTES(0), (i8 *)BYTES(1), N)
  SUM(differences, BYTES(0), BYTES(1), N)
  SUM(squared_differences, BYTES(0), BYTES(1), N)
  SUM(byte_sum, BYTES(0), N)
  SUM(long_total, INTS(0), N)
  SUM(count_above, BYTES(0), N)
  SUM(greatest, INTS(0), N)
  SUM(least_short, USHORTS(0), N)
  SUM(parity, LONGS(0), N)
  RUN(distance_bytes, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(magnitudes, SHORTS(0), SHORTS(1), N)
  RUN(divide_words, UINTS(0), UINTS(1), N)
  RUN(divide_signed, INTS(0), INTS(1), N)
  RUN(divide_shorts, USHORTS(0), USHORTS(1), N)
  RUN(divide_signed_shorts, SHORTS(0), SHORTS(1), N)
  RUN(divide_bytes, BYTES(0), BYTES(1), N)
  RUN(widen_bytes, UINTS(0), BYTES(1), N)
  RUN(widen_signed, INTS(0), SHORTS(1), N)
  RUN(narrow_words, BYTES(0), UINTS(1), N)
  RUN(narrow_longs, UINTS(0), LONGS(1), N)
  RUN(to_floats, FLOATS(0), SHORTS(1), N)
  RUN(from_floats, SHORTS(0), FLOATS(1), N)
  RUN(to_doubles, DOUBLES(0), FLOATS(1), INTS(2), N)
  RUN(from_doubles, FLOATS(0), DOUBLES(1), N)
  RUN(unsigned_to_floats, FLOATS(0), UINTS(1), N)
  RUN(axpy, FLOATS(0), FLOATS(1), N, 0.5f)
  RUN(limit_floats, FLOATS(0), FLOATS(1), N)
  RUN(threshold, BYTES(0), BYTES(1), N, 90)
  RUN(choose, INTS(0), INTS(1), INTS(2), N)
  RUN(lower_case, BYTES(0), BYTES(1), N)
  RUN(shift_by, UINTS(0), UINTS(1), N, 5)
  RUN(reverse_bytes, BYTES(0), BYTES(1), N)
  RUN(reverse_shorts, SHORTS(0), SHORTS(1), N)
  RUN(swap_words, UINTS(0), UINTS(1), N)
  RUN(interleave, SHORTS(0), SHORTS(1), SHORTS(2), N)
  RUN(mono, SHORTS(0), SHORTS(1), N)
  RUN(halve, BYTES(0), BYTES(1), N)
  RUN(grey, BYTES(0), UINTS(1), N)
  RUN(complex_products, FLOATS(0), FLOATS(1), FLOATS(2), N)
  RUN(smooth, BYTES(0), BYTES(1), N)
  RUN(populations, UINTS(0), UINTS(1), N)
  return 0;
}
