// More goroutines than cores scan files, each with a small cursor that was allocated beside the others'.
package main

import (
	"fmt"
	"hash/adler32"
	"runtime"
	"sync"
)

type cursor struct {
	offset, lines uint64
}

//go:noinline
func (c *cursor) advance(line []byte) {
	c.offset += uint64(adler32.Checksum(line) % 80)
	c.lines++
}

func main() {
	cursors := make([]*cursor, 24)
	for i := range cursors {
		cursors[i] = &cursor{}
	}
	var group sync.WaitGroup
	for _, own := range cursors {
		group.Add(1)
		go func(c *cursor) {
			defer group.Done()
			line := make([]byte, 128)
			for i := 0; i < 4000; i++ {
				line[i%32] += byte(i)
				c.advance(line[:32+i*7%64])
				if i%500 == 499 {
					runtime.Gosched()
				}
			}
		}(own)
	}
	group.Wait()
	fmt.Println(cursors[0].offset)
}
