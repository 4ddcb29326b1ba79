package macp

import (
	"encoding/binary"
	"encoding/hex"
	"time"
)

// NewID returns a version 7 UUID. Use it as the id of something that an effect creates.
func NewID() string {
	id := randomBytes()
	// The first 48 bits are the time.
	binary.BigEndian.PutUint64(id[:], uint64(time.Now().UnixMilli())<<16|uint64(binary.BigEndian.Uint16(id[6:])))
	return uuid(id, 7)
}

// randomID returns a version 4 UUID, the kind that the workspace uses for its own ids.
func randomID() string { return uuid(randomBytes(), 4) }

// uuid sets the version and the variant in 16 bytes, and formats them.
func uuid(id [16]byte, version byte) string {
	id[6] = id[6]&0x0f | version<<4
	id[8] = id[8]&0x3f | 0x80
	s := hex.EncodeToString(id[:])
	return s[:8] + "-" + s[8:12] + "-" + s[12:16] + "-" + s[16:20] + "-" + s[20:]
}
