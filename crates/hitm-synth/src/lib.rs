//! Writes synthetic perf recordings for tests and benchmarks.
