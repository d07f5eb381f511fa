// Every goroutine reads a router's settings, and one of them counts in the same struct.
package main

import (
	"fmt"
	"hash/adler32"
	"sync"
	"sync/atomic"
)

type router struct {
	prefix  int
	audited atomic.Uint64 // by the first goroutine only
	routes  uint32
}

//go:noinline
func (r *router) route(request []byte) uint32 {
	return adler32.Checksum(request[:r.prefix]) % r.routes
}

//go:noinline
func (r *router) audit(route uint32) {
	r.audited.Add(uint64(route))
}

func main() {
	r := &router{prefix: 24, routes: 13}
	var total atomic.Uint64
	var group sync.WaitGroup
	for worker := 0; worker < 6; worker++ {
		group.Add(1)
		go func(worker int) {
			defer group.Done()
			request, sum := make([]byte, 128), uint64(0)
			for i := 0; i < 12000; i++ {
				request[i%24] += byte(i + worker)
				route := r.route(request)
				sum += uint64(route)
				if worker == 0 {
					r.audit(route)
				}
			}
			total.Add(sum)
		}(worker)
	}
	group.Wait()
	fmt.Println(total.Load(), r.audited.Load())
}
