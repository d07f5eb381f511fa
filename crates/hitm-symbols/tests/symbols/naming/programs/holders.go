package main

type Stats struct{ jobs, bytes int64 }

type Counts []int64

type Pool struct {
	stats  []Stats
	counts Counts
}

//go:noinline
func element(pool *Pool, i int) { pool.stats[i].bytes++ }

//go:noinline
func count(pool *Pool, i int) { pool.counts[i]++ }

//go:noinline
func closure(marks []int64, stats *Stats) func(int) {
	return func(i int) { marks[i] = stats.jobs }
}

func main() {
	pool := &Pool{make([]Stats, 1), make(Counts, 1)}
	element(pool, 0)
	count(pool, 0)
	closure(pool.counts, &pool.stats[0])(0)
}
