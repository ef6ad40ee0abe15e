/* Loops of the same kinds as the others, which only measure: no change to the compiler is made by looking at them. */
#include "harness.h"

KERNEL double cholesky(double l[][44], int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      double sum = i == j ? 1e6 : 1.0 / (1 + i + j);
      for (int k = 0; k < j; k++)
        sum -= l[i][k] * l[j][k];
      l[i][j] = i == j ? sqrt(sum) : sum / l[j][j];
    }
  return l[n - 1][n - 1];
}

KERNEL void column_means(float *means, float m[][72], int n) {
  for (int j = 0; j < n; j++) {
    float sum = 0;
    for (int i = 0; i < n; i++)
      sum += m[i][j];
    means[j] = sum / n;
  }
}

KERNEL void integer_product(u32 c[][36], u32 a[][36], u32 b[][36], int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

KERNEL void life(u8 to[][100], u8 from[][100], int n) {
  for (int y = 1; y < n - 1; y++)
    for (int x = 1; x < n - 1; x++) {
      u8 around = from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1];
      to[y][x] = around == 3 || (around == 2 && from[y][x]);
    }
}

KERNEL int knapsack(i32 *best, const u8 *weights, const u8 *values, int n) {
  memset(best, 0, 601 * sizeof *best);
  for (int i = 0; i < n; i++)
    for (int room = 600; room >= weights[i]; room--)
      best[room] = MAX(best[room], best[room - weights[i]] + values[i]);
  return best[600];
}

KERNEL void schoolbook(u64 *r, const u64 *a, const u64 *b, int n) {
  for (int i = 0; i < n; i++) {
    u128 carry = 0;
    for (int j = 0; j < n; j++) {
      carry += (u128)a[i] * b[j] + r[i + j];
      r[i + j] = (u64)carry, carry >>= 64;
    }
    r[i + n] = (u64)carry;
  }
}

KERNEL u64 mersenne_hash(const u64 *a, int n) {
  u64 r = 1;
  for (int i = 0; i < n; i++)
    r = (u64)((u128)r * (a[i] >> 3) >> 61) + (r * (a[i] >> 3) & ((1ull << 61) - 1));
  return r;
}

KERNEL double path_length(const double *a, const double *b, int n) {
  double r = 0;
  for (int i = 0; i < n; i++)
    r += sqrt(a[i] * a[i] + b[i] * b[i]);
  return r;
}

KERNEL u32 text_hash(const u8 *a, int n) {
  u32 r = 5381;
  for (int i = 0; i < n; i++)
    r = r * 33 + a[i];
  return r;
}

KERNEL u32 short_differences(const i16 *a, const i16 *b, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += abs(a[i] - b[i]);
  return r;
}

KERNEL u32 energy(const i8 *a, int n) {
  u32 r = 0;
  for (int i = 0; i < n; i++)
    r += a[i] * a[i];
  return r;
}

KERNEL i32 equal_words(const u16 *a, const u16 *b, int n) {
  i32 r = 0;
  for (int i = 0; i < n; i++)
    r += (a[i] & 7) == (b[i] & 7);
  return r;
}

KERNEL u32 least_word(const u32 *a, int n) {
  u32 r = ~0u;
  for (int i = 0; i < n; i++)
    r = MIN(r, a[i]);
  return r;
}

KERNEL void brighten(u8 *restrict r, const u8 *a, int n, int amount) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i] + amount, 0, 255);
}

KERNEL void residual(u8 *restrict r, const u8 *a, const i16 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i] + (b[i] >> 6), 0, 255);
}

KERNEL void pack_signed_bytes(i8 *restrict r, const i32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = CLAMP(a[i] >> 11, -128, 127);
}

KERNEL void quarter_pel(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = (3 * a[i] + b[i] + 2) >> 2;
}

KERNEL void scale_bytes(u8 *restrict r, const u8 *a, const u8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * b[i] >> 8;
}

KERNEL void quantize(i16 *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] * 21845 >> 16;
}

KERNEL void seconds(u32 *restrict r, const u32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] / 60 % 60;
}

KERNEL void thirds(i32 *restrict r, const i32 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] / 3 - a[i] % 5;
}

KERNEL void decimal_digits(u8 *restrict r, const u16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = '0' + a[i] % 10;
}

KERNEL void widen_signed_bytes(i16 *restrict r, const i8 *a, const i8 *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] - b[i];
}

KERNEL void high_bytes(u8 *restrict r, const u16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] >> 8;
}

KERNEL void swap_shorts(u16 *restrict r, const u16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] << 8 | a[i] >> 8;
}

KERNEL void odd_floats(float *restrict r, const float *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[2 * i + 1] - a[2 * i];
}

KERNEL void pixels_to_floats(float *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] / 255.0f;
}

KERNEL void rectify(float *restrict r, const float *a, const float *b, int n) {
  for (int i = 0; i < n; i++)
    r[i] = a[i] > b[i] ? a[i] - b[i] : 0;
}

KERNEL void filter(i32 *restrict r, const i16 *a, int n) {
  for (int i = 0; i < n; i++)
    r[i] = 3 * a[i] - 11 * a[i + 1] + 7 * a[i + 2];
}

KERNEL void double_up(u8 *restrict r, const u8 *a, int n) {
  for (int i = 0; i < n; i++)
    r[2 * i] = r[2 * i + 1] = a[i];
}

int main(int argc, char **argv) {
  SUM(cholesky, (void *)DOUBLES(0), 44)
  RUN(column_means, FLOATS(0), (void *)FLOATS(1), 72)
  RUN(integer_product, (void *)INTS(0), (void *)INTS(1), (void *)INTS(2), 36)
  RUN(life, (void *)BYTES(0), (void *)BYTES(1), 100)
  SUM(knapsack, INTS(0), BYTES(0), BYTES(1), 40)
  RUN(schoolbook, LONGS(0), LONGS(1), LONGS(2), 64)
  SUM(mersenne_hash, LONGS(0), N)
  SUM(path_length, DOUBLES(0), DOUBLES(1), N)
  SUM(text_hash, BYTES(0), N)
  SUM(short_differences, SHORTS(0), SHORTS(1), N)
  SUM(energy, (i8 *)BYTES(0), N)
  SUM(equal_words, USHORTS(0), USHORTS(1), N)
  SUM(least_word, UINTS(0), N)
  RUN(brighten, BYTES(0), BYTES(1), N, -20)
  RUN(residual, BYTES(0), BYTES(1), SHORTS(2), N)
  RUN(pack_signed_bytes, (i8 *)BYTES(0), INTS(1), N)
  RUN(quarter_pel, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(scale_bytes, BYTES(0), BYTES(1), BYTES(2), N)
  RUN(quantize, SHORTS(0), SHORTS(1), N)
  RUN(seconds, UINTS(0), UINTS(1), N)
  RUN(thirds, INTS(0), INTS(1), N)
  RUN(decimal_digits, BYTES(0), USHORTS(1), N)
  RUN(widen_signed_bytes, SHORTS(0), (i8 *)BYTES(1), (i8 *)BYTES(2), N)
  RUN(high_bytes, BYTES(0), USHORTS(1), N)
  RUN(swap_shorts, USHORTS(0), USHORTS(1), N)
  RUN(odd_floats, FLOATS(0), FLOATS(1), N)
  RUN(pixels_to_floats, FLOATS(0), BYTES(1), N)
  RUN(rectify, FLOATS(0), FLOATS(1), FLOATS(2), N)
  RUN(filter, INTS(0), SHORTS(1), N)
  RUN(double_up, BYTES(0), BYTES(1), N)
  return 0;
}
