package wasm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// blocks is what a guest knows as Extism's memory. Each block is a slice of its
// own, under an address that fits 32 bits, and lasts until the end of the call.
type blocks struct {
	// live is in order of address.
	live []block
	// recent is the index of the block that was last used, as it may be again.
	recent int
}

type block struct {
	address uint64
	bytes   []byte
}

const (
	// maxBlocks keeps freeing one of them quick.
	maxBlocks = 1 << 16
	// blockGap is counted for each block, and keeps a run past its end out of the next.
	blockGap = 64
)

// alloc returns 0, Extism's empty block, for no bytes or if there is no room.
func (i *Instance) alloc(n uint64) (address uint64) {
	return i.place(n, func() []byte { return make([]byte, n) })
}

// give makes a block of data, which it keeps. It ends the call if there is no room.
func (i *Instance) give(data []byte) (address uint64) {
	if address = i.place(uint64(len(data)), func() []byte { return data }); address == 0 && len(data) > 0 {
		i.stop(i.shortage)
	}
	return address
}

func (i *Instance) place(n uint64, content func() []byte) (address uint64) {
	address = blockGap
	if count := len(i.live); count > 0 {
		address += (i.live[count-1].address + uint64(len(i.live[count-1].bytes)) + 7) &^ 7
	}
	switch {
	case n == 0:
	case len(i.live) == maxBlocks || n > math.MaxUint32 || address+n > math.MaxUint32:
		i.shortage = fmt.Errorf("it wanted over %d blocks or 4 GiB of Extism's memory", maxBlocks)
	case i.reserve(int64(n) + blockGap):
		i.live = append(i.live, block{address, content()})
		return address
	}
	return 0
}

// search returns the index of the last block that starts at or before an address, or -1.
func (b *blocks) search(address uint64) int {
	n, exact := slices.BinarySearchFunc(b.live, address, func(b block, address uint64) int { return cmp.Compare(b.address, address) })
	if exact {
		return n
	}
	return n - 1
}

// whole returns the block that starts at an address, or nil.
func (b *blocks) whole(address uint64) []byte {
	if n := b.search(address); n >= 0 && b.live[n].address == address {
		return b.live[n].bytes
	}
	return nil
}

// rest returns a block from an address on, or nil if the address is in none.
func (b *blocks) rest(address uint64) []byte {
	within := func(n int) bool {
		return n >= 0 && n < len(b.live) && address-b.live[n].address < uint64(len(b.live[n].bytes))
	}
	if !within(b.recent) {
		if b.recent = b.search(address); !within(b.recent) {
			return nil
		}
	}
	return b.live[b.recent].bytes[address-b.live[b.recent].address:]
}

// release ignores what is no block, as Extism does: guests free what the host has freed.
func (i *Instance) release(address uint64) {
	if n := i.search(address); n >= 0 && i.live[n].address == address {
		i.reserve(-int64(len(i.live[n].bytes)) - blockGap)
		i.live = slices.Delete(i.live, n, n+1)
	}
}

func (i *Instance) dropBlocks() {
	var size int64
	for _, b := range i.live {
		size += int64(len(b.bytes)) + blockGap
	}
	i.reserve(-size)
	i.blocks = blocks{}
}
