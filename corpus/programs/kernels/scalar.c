/* Loops that stay scalar, or whose cost lies in their addresses and counters. */
#include "harness.h"

static double grid[3][SIDE][SIDE];

KERNEL double fixed_product(const double *from) {
  memcpy(grid, from, sizeof grid);
  for (int i = 0; i < SIDE; i++)
    for (int k = 0; k < SIDE; k++)
      for (int j = 0; j < SIDE; j++)
        grid[2][i][j] += grid[0][i][k] * grid[1][k][j];
  return grid[2][5][7];
}

KERNEL void column_product(double *c, const double *a, const double *b, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

KERNEL void transpose(i32 to[][60], i32 from[][60], int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      to[j][i] = from[i][j];
}

KERNEL void relax(double a[][50], int n) {
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      a[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
}

KERNEL void shortest_paths(i32 d[][40], int n) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        if ((d[i][k] & 1023) + (d[k][j] & 1023) < d[i][j])
          d[i][j] = (d[i][k] & 1023) + (d[k][j] & 1023);
}

KERNEL int edit_distance(i32 table[][101], const u8 *a, const u8 *b, int n) {
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= n; j++) {
      int best = table[i - 1][j - 1] + (a[i - 1] != b[j - 1]);
      best = MIN(best, table[i - 1][j] + 1);
      table[i][j] = MIN(best, table[i][j - 1] + 1);
    }
  return table[n][n];
}

struct particle {
  double x, y, z, speed[3], mass;
};

KERNEL double potential(const struct particle *p, int n) {
  double energy = 0;
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++) {
      double x = p[i].x - p[j].x, y = p[i].y - p[j].y, z = p[i].z - p[j].z;
      energy += p[i].mass * p[j].mass / sqrt(x * x + y * y + z * z + 1);
    }
  return energy;
}

KERNEL void advance(struct particle *p, int n, double step) {
  for (int i = 0; i < n; i++) {
    p[i].x += step * p[i].speed[0];
    p[i].y += step * p[i].speed[1];
    p[i].z += step * p[i].speed[2];
  }
}

KERNEL void normalize(float *v, int n) {
  for (int i = 0; i < n; i++) {
    float *p = v + 3 * i, length = sqrtf(p[0] * p[0] + p[1] * p[1] + p[2] * p[2]);
    p[0] /= length, p[1] /= length, p[2] /= length;
  }
}

KERNEL u64 multiply_add(u64 *r, const u64 *a, long n, u64 factor) {
  u64 carry = 0;
  for (long i = 0; i < n; i++) {
    u128 t = (u128)a[i] * factor + r[i] + carry;
    r[i] = (u64)t, carry = t >> 64;
  }
  return carry;
}

KERNEL u64 long_sum(u64 *r, const u64 *a, const u64 *b, long n) {
  u64 carry = 0;
  for (long i = 0; i < n; i++) {
    u128 t = (u128)a[i] + b[i] + carry;
    r[i] = (u64)t, carry = t >> 64;
  }
  return carry;
}

KERNEL u64 long_difference(u64 *r, const u64 *a, const u64 *b, long n) {
  u64 borrow = 0;
  for (long i = 0; i < n; i++) {
    u128 t = (u128)a[i] - b[i] - borrow;
    r[i] = (u64)t, borrow = (t >> 64) & 1;
  }
  return borrow;
}

KERNEL u64 wide_dot(const u64 *a, const u64 *b, int n) {
  u128 sum = 0;
  for (int i = 0; i < n; i++)
    sum += (u128)a[i] * b[i];
  return (u64)(sum >> 64) ^ (u64)sum;
}

KERNEL i64 fixed_point(const i64 *a, const i64 *b, int n) {
  u64 sum = 0;
  for (int i = 0; i < n; i++)
    sum += (u64)((i128)a[i] * b[i] >> 40);
  return (i64)sum;
}

KERNEL u64 folded_hash(const u64 *a, int n) {
  u64 hash = 7;
  for (int i = 0; i < n; i++) {
    u128 product = (u128)(a[i] ^ hash) * 0x9e3779b97f4a7c15u;
    hash = (u64)product ^ (u64)(product >> 64);
  }
  return hash;
}

KERNEL u64 carried_sum(const u64 *a, int n) {
  u64 sum = 0, carries = 0;
  for (int i = 0; i < n; i++) {
    sum += a[i];
    carries += sum < a[i];
  }
  return sum + carries;
}

KERNEL u32 table_crc(const u32 *table, const u8 *p, size_t n) {
  u32 crc = ~0u;
  while (n--)
    crc = table[(crc ^ *p++) & 255] ^ crc >> 8;
  return crc;
}

KERNEL u32 adler(const u8 *p, int n) {
  u32 a = 1, b = 0;
  for (int i = 0; i < n; i++)
    a = (a + p[i]) % 65521, b = (b + a) % 65521;
  return b << 16 | a;
}

KERNEL void histogram(u32 *counts, const u8 *p, int n) {
  for (int i = 0; i < n; i++)
    counts[p[i]]++;
}

KERNEL void prefix_sums(u32 *a, int n) {
  for (int i = 1; i < n; i++)
    a[i] += a[i - 1];
}

KERNEL void insertion_sort(i32 *a, const i32 *from, int n) {
  for (int i = 0; i < n; i++) {
    int j = i;
    for (; j > 0 && a[j - 1] > from[i]; j--)
      a[j] = a[j - 1];
    a[j] = from[i];
  }
}

KERNEL int sieve(u8 *composite, int n) {
  int count = 0;
  memset(composite, 0, n);
  for (int i = 2; i < n; i++)
    if (!composite[i]) {
      count++;
      for (int j = 2 * i; j < n; j += i)
        composite[j] = 1;
    }
  return count;
}

KERNEL int count_matches(const u8 *text, int n, const u8 *word, int length) {
  int count = 0;
  for (int i = 0; i + length <= n; i++) {
    int j = 0;
    while (j < length && !((text[i + j] ^ word[j]) & 1))
      j++;
    count += j == length;
  }
  return count;
}

#define ROTATE(x, n) ((x) << (n) | (x) >> (32 - (n)))
KERNEL u32 mix_rounds(const u32 *words, int n) {
  u32 a = 1, b = 2, c = 3, d = 4, e = 5;
  for (int i = 0; i < n; i++) {
    u32 t = ROTATE(a, 5) + ((b & c) | (~b & d)) + e + words[i] + 0x5a827999;
    e = d, d = c, c = ROTATE(b, 30), b = a, a = t;
  }
  return a + b + c + d + e;
}

KERNEL void big_endian(u32 *to, const u8 *p, int n) {
  for (int i = 0; i < n; i++, p += 4)
    to[i] = to[i] >> 1 ^ ((u32)p[0] << 24 | p[1] << 16 | p[2] << 8 | p[3]);
}

KERNEL double horner(const double *c, int n, double x) {
  double sum = 0;
  for (int i = n - 1; i >= 0; i--)
    sum = sum * x + c[i];
  return sum;
}

KERNEL int escapes(int side) {
  int total = 0;
  for (int row = 0; row < side; row++)
    for (int column = 0; column < side; column++) {
      double cx = 3.0 * column / side - 2, cy = 2.0 * row / side - 1, x = 0, y = 0;
      for (int i = 0; i < 40 && x * x + y * y < 4; i++, total++) {
        double next = x * x - y * y + cx;
        y = 2 * x * y + cy, x = next;
      }
    }
  return total;
}

KERNEL void blur(u8 *to, const u8 *from, int width, int height) {
  for (int y = 1; y < height - 1; y++)
    for (int x = 1; x < width - 1; x++) {
      int sum = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
          sum += from[(y + dy) * width + x + dx];
      to[y * width + x] = sum / 9;
    }
}

KERNEL u64 digit_sums(const u64 *a, int n) {
  u64 sum = 0;
  for (int i = 0; i < n; i++)
    for (u64 rest = a[i]; rest; rest /= 10)
      sum += rest % 10;
  return sum;
}

KERNEL double strided_sum(const double *a, long n, long stride) {
  double sum = 0;
  for (long i = 0; i < n; i++)
    sum += a[i * stride];
  return sum;
}

int main(int argc, char **argv) {
  SUM(fixed_product, DOUBLES(0))
  RUN(column_product, DOUBLES(0), DOUBLES(1), DOUBLES(2), 48)
  RUN(transpose, (void *)INTS(0), (void *)INTS(1), 60)
  RUN(relax, (void *)DOUBLES(0), 50)
  RUN(shortest_paths, (void *)INTS(0), 40)
  SUM(edit_distance, (void *)INTS(0), BYTES(0), BYTES(1), 100)
  SUM(potential, (void *)DOUBLES(0), 100)
  RUN(advance, (void *)DOUBLES(0), 2000, 0.001)
  RUN(normalize, FLOATS(0), N)
  SUM(multiply_add, LONGS(0), LONGS(1), N, LONGS(2)[0])
  SUM(long_sum, LONGS(0), LONGS(1), LONGS(2), N)
  SUM(long_difference, LONGS(0), LONGS(1), LONGS(2), N)
  SUM(wide_dot, LONGS(0), LONGS(1), N)
  SUM(fixed_point, (i64 *)LONGS(0), (i64 *)LONGS(1), N)
  SUM(folded_hash, LONGS(0), N)
  SUM(carried_sum, LONGS(0), N)
  SUM(table_crc, UINTS(0), BYTES(0), N)
  SUM(adler, BYTES(0), N)
  RUN(histogram, UINTS(0), BYTES(0), N)
  RUN(prefix_sums, UINTS(0), N)
  RUN(insertion_sort, INTS(0), INTS(1), 200)
  SUM(sieve, BYTES(0), 4 * N)
  SUM(count_matches, BYTES(0), N, BYTES(1), 6)
  SUM(mix_rounds, UINTS(0), N)
  RUN(big_endian, UINTS(0), BYTES(0), N)
  SUM(horner, DOUBLES(0), N, 0.5)
  SUM(escapes, 32)
  RUN(blur, BYTES(0), BYTES(1), 130, 100)
  SUM(digit_sums, LONGS(0), 500)
  SUM(strided_sum, DOUBLES(0), N, 3)
  return 0;
}
