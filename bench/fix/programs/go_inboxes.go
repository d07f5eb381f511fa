// Each goroutine has an inbox under a mutex, allocated on its own. Few messages are for another's.
package main

import (
	"fmt"
	"hash/adler32"
	"sync"
)

type inbox struct {
	lock     sync.Mutex
	messages uint64
	bytes    uint64
}

//go:noinline
func (in *inbox) deliver(length uint32) {
	in.lock.Lock()
	in.messages++
	in.bytes += uint64(length)
	in.lock.Unlock()
}

func main() {
	var inboxes []*inbox
	for i := 0; i < 6; i++ {
		inboxes = append(inboxes, new(inbox))
	}
	var group sync.WaitGroup
	for worker := range inboxes {
		group.Add(1)
		go func(worker int) {
			defer group.Done()
			message := make([]byte, 128)
			for i := 0; i < 10000; i++ {
				message[i%24] += byte(i + worker)
				to := worker
				if i%200 == 0 {
					to = (worker + 1) % len(inboxes)
				}
				inboxes[to].deliver(adler32.Checksum(message[:24]) % 1500)
			}
		}(worker)
	}
	group.Wait()
	for _, in := range inboxes {
		fmt.Println(in.messages, in.bytes)
	}
}
