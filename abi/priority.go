package abi

import (
	"encoding/json"
	"errors"
	"strconv"
)

// Priority orders mail. On the wire it is a number from 0 to 3; inputs may
// also give its name.
type Priority int

// The priorities, lowest first.
const (
	// Background.
	Info Priority = iota
	// Worth considering.
	Advisory
	// Should change what the recipient does next.
	Steering
	// Must be handled next, and passes every byte budget.
	Interrupt
)

var priorityNames = [...]string{"info", "advisory", "steering", "interrupt"}

// ParsePriority reads a priority's name or number.
func ParsePriority(s string) (Priority, error) {
	for i, name := range priorityNames {
		if s == name || s == strconv.Itoa(i) {
			return Priority(i), nil
		}
	}
	return 0, errors.New("must be info, advisory, steering, interrupt or a number from 0 to 3")
}

func (p Priority) String() string {
	if p < Info || p > Interrupt {
		return strconv.Itoa(int(p))
	}
	return priorityNames[p]
}

// UnmarshalJSON accepts a number or a name.
func (p *Priority) UnmarshalJSON(data []byte) (err error) {
	var name string
	if len(data) == 1 || json.Unmarshal(data, &name) != nil {
		name = string(data)
		// JSON has one kind of number: 2.0 is 2.
		if n, err := strconv.ParseFloat(name, 64); err == nil && len(name) > 1 {
			name = strconv.FormatFloat(n, 'g', -1, 64)
		}
	}
	*p, err = ParsePriority(name)
	return err
}
