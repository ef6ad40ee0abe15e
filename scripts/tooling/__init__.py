"""What the scripts share: the cache, the real programs, and the benchmarks."""
