//go:build wasip1

// Package extism moves bytes between a guest's memory and Extism's. It moves
// eight bytes at a time, because the host serves the one-byte calls far more slowly.
package extism

import "encoding/binary"

//go:wasmimport extism:host/env alloc
func alloc(length uint64) uint64

//go:wasmimport extism:host/env free
func free(block uint64)

//go:wasmimport extism:host/env length
func length(block uint64) uint64

//go:wasmimport extism:host/env load_u64
func load(offset uint64) uint64

//go:wasmimport extism:host/env load_u8
func loadByte(offset uint64) uint32

//go:wasmimport extism:host/env store_u64
func store(offset, value uint64)

//go:wasmimport extism:host/env input_offset
func inputOffset() uint64

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env output_set
func outputSet(block, length uint64)

//go:wasmimport extism:host/env error_set
func errorSet(block uint64)

// Put copies JSON into a new block, padded with spaces to a multiple of eight.
func Put(data []byte) (block uint64) {
	const spaces = "       "
	padding := (8 - len(data)%8) % 8
	return write(append(data, spaces[:padding]...))
}

// Take returns the reply to an operation, and frees it and the input.
func Take(input, reply uint64) []byte {
	data := read(reply, length(reply))
	free(input)
	free(reply)
	return data
}

// Serve runs the handler of an export and returns the export's result.
func Serve(handle func(input []byte) ([]byte, error)) int32 {
	output, err := handle(read(inputOffset(), inputLength()))
	if err != nil {
		errorSet(Put([]byte(err.Error() + " "))) // the space keeps the block from being empty
		return 1
	}
	if len(output) > 0 {
		outputSet(Put(output), uint64(len(output)))
	}
	return 0
}

func write(data []byte) uint64 {
	block := alloc(uint64(len(data)))
	if block == 0 {
		panic("out of memory for data to the host")
	}
	for i := 0; i < len(data); i += 8 {
		store(block+uint64(i), binary.LittleEndian.Uint64(data[i:]))
	}
	return block
}

func read(offset, n uint64) []byte {
	data := make([]byte, n)
	if n < 8 {
		for i := range n {
			data[i] = byte(loadByte(offset + i))
		}
		return data
	}
	for i := uint64(0); i < n; i += 8 {
		at := min(i, n-8) // the last word overlaps, rather than reading past the block
		binary.LittleEndian.PutUint64(data[at:], load(offset+at))
	}
	return data
}
