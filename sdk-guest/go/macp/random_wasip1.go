package macp

import "syscall"

// randomBytes asks the host each time, so that a replay gets the same bytes.
// crypto/rand would add its self-tests to the start of every instance.
func randomBytes() (random [16]byte) {
	_ = syscall.RandomGet(random[:]) // the host never refuses
	return random
}
