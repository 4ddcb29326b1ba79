//go:build !wasip1

package macp

import "crypto/rand"

func randomBytes() (random [16]byte) {
	_, _ = rand.Read(random[:])
	return random
}
