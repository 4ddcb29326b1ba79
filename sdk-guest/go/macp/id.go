package macp

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"time"
)

// NewID returns a version 7 UUID. Use it as the id of something that an effect creates.
func NewID() string {
	// 48 bits of time, 4 of version and 12 random bits.
	millis := uint64(time.Now().UnixMilli())
	return uuid(millis<<16 | 0x7000 | rand.Uint64()&0xfff)
}

// randomID returns a version 4 UUID, the kind that the workspace uses for its own ids.
func randomID() string { return uuid(rand.Uint64()&^0xf000 | 0x4000) }

// uuid formats a UUID whose second half is random.
func uuid(firstHalf uint64) string {
	// The runtime seeds math/rand from the host's secure source, and crypto/rand
	// would add its self-tests to the start of every instance.
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], firstHalf)
	binary.BigEndian.PutUint64(id[8:], 1<<63|rand.Uint64()>>2) // the top two bits are the variant
	s := hex.EncodeToString(id[:])
	return s[:8] + "-" + s[8:12] + "-" + s[12:16] + "-" + s[16:20] + "-" + s[20:]
}
