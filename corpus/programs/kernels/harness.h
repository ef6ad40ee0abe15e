/* What the kernels share: seeded data, and the way in which each is run.
 *
 * With no argument a program runs each kernel once, and prints a hash of its result and of all the data. With a name and
 * a count it runs that one so many times, to be timed. */
#ifndef HARNESS_H
#define HARNESS_H

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint8_t u8;
typedef int8_t i8;
typedef uint16_t u16;
typedef int16_t i16;
typedef uint32_t u32;
typedef int32_t i32;
typedef uint64_t u64;
typedef int64_t i64;
__extension__ typedef unsigned __int128 u128;
__extension__ typedef __int128 i128;

#define KERNEL __attribute__((noinline))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x, least, most) ((x) < (least) ? (least) : (x) > (most) ? (most) : (x))

/* Each array has room for four times N elements. SIDE squared is N. */
enum { N = 4096, SIDE = 64 };
static struct {
  u8 bytes[3][4 * N];
  i16 shorts[3][4 * N];
  i32 ints[3][4 * N];
  u64 longs[3][4 * N];
  float floats[3][4 * N];
  double doubles[3][4 * N];
} data;

#define BYTES(k) data.bytes[k]
#define SHORTS(k) data.shorts[k]
#define USHORTS(k) (u16 *)data.shorts[k]
#define INTS(k) data.ints[k]
#define UINTS(k) (u32 *)data.ints[k]
#define LONGS(k) data.longs[k]
#define FLOATS(k) data.floats[k]
#define DOUBLES(k) data.doubles[k]

/* Signed numbers stay small enough for no kernel to overflow. */
static void seed_data(void) {
  u64 state = 1;
  for (int k = 0; k < 3; k++)
    for (int i = 0; i < 4 * N; i++) {
      state = state * 6364136223846793005u + 1442695040888963407u;
      data.bytes[k][i] = state >> 56;
      data.shorts[k][i] = (i16)(state >> 40);
      data.ints[k][i] = (i32)(state >> 32) >> 12;
      data.longs[k][i] = state;
      data.floats[k][i] = data.bytes[k][i] / 64.0f + 0.25f;
      data.doubles[k][i] = data.shorts[k][i] / 4096.0 + 8.5;
    }
}

static void report(const char *name, u64 hash) {
  for (size_t i = 0; i < sizeof data; i += 8) {
    u64 word;
    memcpy(&word, (const char *)&data + i, 8);
    hash = (hash ^ word ^ hash >> 29) * 1099511628211u;
  }
  printf("%s %016llx\n", name, (unsigned long long)hash);
}

/* For `main`. RUN is for a kernel with no result, and SUM for one with a number. */
#define EACH(name, step)                                                                                               \
  if (argc < 3 || !strcmp(argv[1], #name)) {                                                                           \
    u64 sum = 0;                                                                                                       \
    seed_data();                                                                                                       \
    for (int round = argc < 3 ? 1 : atoi(argv[2]); round > 0; round--) {                                               \
      step;                                                                                                            \
      __asm__ volatile("" ::: "memory");                                                                               \
    }                                                                                                                  \
    report(#name, sum);                                                                                                \
  }
#define RUN(name, ...) EACH(name, name(__VA_ARGS__))
#define SUM(name, ...) EACH(name, sum += (u64)(i64)name(__VA_ARGS__))

#endif
