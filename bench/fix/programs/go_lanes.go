// Each goroutine sums into its own lane, in a slice whose literal names no fields.
package main

import (
	"fmt"
	"hash/adler32"
	"sync"
)

type lane struct {
	width int
	sum   uint64
}

//go:noinline
func (l *lane) add(record []byte) {
	l.sum += uint64(adler32.Checksum(record[:l.width]))
}

func main() {
	lanes := []lane{{16, 1}, {18, 2}, {20, 3}, {22, 4}, {24, 5}, {26, 6}}
	var group sync.WaitGroup
	for i := range lanes {
		group.Add(1)
		go func(l *lane) {
			defer group.Done()
			record := make([]byte, 128)
			for i := 0; i < 12000; i++ {
				record[i%16] += byte(i)
				l.add(record)
			}
		}(&lanes[i])
	}
	group.Wait()
	for i := range lanes {
		fmt.Println(lanes[i].sum)
	}
}
