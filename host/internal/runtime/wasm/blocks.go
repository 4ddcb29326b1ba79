package wasm

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/macp-host/macp-host/abi"
)

const (
	// maxBlocks keeps it quick to free a block.
	maxBlocks = 1 << 16
	// blockGap is the unused space between blocks, so that an access past the end of one does not land in the next.
	// It also counts toward the memory limit, as a block's overhead.
	blockGap = 64
	// accessesPerCheck is how many reads and writes of blocks pass between two checks of the time limits.
	accessesPerCheck = 1024
)

// blocks is what a guest knows as Extism's memory. Each block is a slice of its own, at an address that
// fits in 32 bits, and lasts until the end of the call at most. Address 0 stands for the empty block.
type blocks struct {
	// live is sorted by address.
	live []block
	// recent is the index of the block that was last accessed, since the next access is likely to use it too.
	recent int
}

type block struct {
	address uint64
	bytes   []byte
}

// search returns the index of the last block that starts at or before an address, or -1.
func (b *blocks) search(address uint64) int {
	n, exact := slices.BinarySearchFunc(b.live, address, func(b block, address uint64) int {
		return cmp.Compare(b.address, address)
	})
	if exact {
		return n
	}
	return n - 1
}

// blockAt returns the block that starts at an address, or nil.
func (b *blocks) blockAt(address uint64) []byte {
	if n := b.search(address); n >= 0 && b.live[n].address == address {
		return b.live[n].bytes
	}
	return nil
}

// bytesFrom returns the bytes from an address to the end of its block, or nil if the address is in no block.
func (b *blocks) bytesFrom(address uint64) []byte {
	if !b.contains(b.recent, address) {
		b.recent = b.search(address)
		if !b.contains(b.recent, address) {
			return nil
		}
	}
	found := b.live[b.recent]
	return found.bytes[address-found.address:]
}

// contains reports whether there is a block with index n, and the address is in it.
func (b *blocks) contains(n int, address uint64) bool {
	return n >= 0 && n < len(b.live) && address-b.live[n].address < uint64(len(b.live[n].bytes))
}

// nextAddress returns the address for a new block, which is a multiple of 8.
func (b *blocks) nextAddress() uint64 {
	if len(b.live) == 0 {
		return blockGap
	}
	last := b.live[len(b.live)-1]
	end := last.address + uint64(len(last.bytes))
	return (end+7)&^7 + blockGap
}

// addBlock adds a block of n bytes, and calls content for them only if there is room.
// It returns 0 if n is 0 or there is no room.
func (i *Instance) addBlock(n uint64, content func() []byte) (address uint64) {
	if n == 0 {
		return 0
	}
	address = i.nextAddress()
	if len(i.live) == maxBlocks || n > math.MaxUint32 || address+n > math.MaxUint32 {
		i.memoryErr = fmt.Errorf("it wanted over %d blocks or 4 GiB of Extism's memory", maxBlocks)
		return 0
	}
	if !i.reserve(int64(n) + blockGap) {
		return 0
	}
	i.live = append(i.live, block{address, content()})
	return address
}

// allocBlock adds a block of n zeros. It returns 0 if n is 0 or there is no room.
func (i *Instance) allocBlock(n uint64) (address uint64) {
	return i.addBlock(n, func() []byte { return make([]byte, n) })
}

// putBlock makes a block of data, without copying it. It aborts the call if there is no room.
func (i *Instance) putBlock(data []byte) (address uint64) {
	address = i.addBlock(uint64(len(data)), func() []byte { return data })
	if address == 0 && len(data) > 0 {
		i.abort(i.memoryErr)
	}
	return address
}

// readBlock returns the block that starts at an address. It aborts the call if there is none.
func (i *Instance) readBlock(address uint64) []byte {
	if address == 0 {
		return nil
	}
	return i.checkAccess(i.blockAt(address), address)
}

// takeBlock reads a block and frees it, as some of Extism's functions do with their arguments.
func (i *Instance) takeBlock(address uint64) []byte {
	defer i.freeBlock(address)
	return i.readBlock(address)
}

// readRange returns n bytes from an address. It aborts the call unless they are in one block and fit in a payload.
func (i *Instance) readRange(address, n uint64) []byte {
	rest := i.bytesFrom(address)
	switch {
	case n > uint64(len(rest)):
		i.abort(fmt.Errorf("it used %d bytes at offset %d, which are in no block of Extism's memory", n, address))
	case n > abi.MaxPayloadBytes:
		i.abort(fmt.Errorf("bad output: it has %d bytes; the limit is %d", n, abi.MaxPayloadBytes))
	case n > 0 && len(i.live[i.recent].bytes) > abi.MaxPayloadBytes:
		// A slice would keep the large block alive, and uncounted, after the guest frees it.
		return bytes.Clone(rest[:n])
	}
	return rest[:n]
}

// checkAccess returns the bytes that were found at an address, and aborts the call if there are none.
// A guest makes an access for every word, so only some accesses check the time limits.
func (i *Instance) checkAccess(found []byte, address uint64) []byte {
	if len(found) == 0 {
		i.abort(fmt.Errorf("it used offset %d, which is in no block of Extism's memory", address))
	}
	i.accesses++
	if i.accesses%accessesPerCheck == 0 {
		i.checkTime()
	}
	return found
}

// freeBlock frees a block. Like Extism, it ignores any other address, since guests free blocks that the host has freed.
func (i *Instance) freeBlock(address uint64) {
	if n := i.search(address); n >= 0 && i.live[n].address == address {
		i.reserve(-int64(len(i.live[n].bytes)) - blockGap)
		i.live = slices.Delete(i.live, n, n+1)
	}
}

func (i *Instance) freeAllBlocks() {
	var size int64
	for _, b := range i.live {
		size += int64(len(b.bytes)) + blockGap
	}
	i.reserve(-size)
	i.blocks = blocks{}
}
