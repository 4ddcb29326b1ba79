package wasm

import (
	"bytes"
	"fmt"
)

const maxVarBytes = 1 << 20

// vars holds Extism's variables, which last as long as the instance.
type vars struct {
	values map[string][]byte
	// size is the sum of varSize over the values.
	size int
}

// varSize returns the memory that a variable counts for. An empty value is not stored, and counts for nothing.
func varSize(key string, value []byte) int {
	if len(value) == 0 {
		return 0
	}
	return len(key) + len(value) + blockGap
}

func (i *Instance) getVar(keyAt, _ uint64) (valueAt uint64) {
	value := i.vars.values[string(i.takeBlock(keyAt))]
	return i.putBlock(bytes.Clone(value))
}

// setVar sets a variable, or removes it if the value is the empty block.
func (i *Instance) setVar(keyAt, valueAt uint64) {
	key := string(i.takeBlock(keyAt))
	value := i.takeBlock(valueAt)
	growth := varSize(key, value) - varSize(key, i.vars.values[key])
	i.vars.size += growth
	if i.vars.size > maxVarBytes || !i.reserve(int64(growth)) {
		if i.memoryErr != nil {
			i.abort(i.memoryErr)
		}
		i.abort(fmt.Errorf("its Extism variables hold over %d bytes", maxVarBytes))
	}

	if value == nil {
		delete(i.vars.values, key)
		return
	}
	if i.vars.values == nil {
		i.vars.values = map[string][]byte{}
	}
	i.vars.values[key] = value
}
