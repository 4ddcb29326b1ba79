package abi

import (
	"encoding/json"
	"errors"
	"strconv"
)

// Priority orders messages. On the wire it is a number from 0 to 3; inputs may
// also give its name.
type Priority int

// The priorities, lowest first.
const (
	// Background information.
	Info Priority = iota
	// Worth considering.
	Advisory
	// Should change what the recipient does next.
	Steering
	// Must be handled next. No byte budget holds it back.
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
	*p, err = ParsePriority(priorityText(data))
	return err
}

// priorityText turns a JSON string or number into text for ParsePriority.
func priorityText(data []byte) string {
	if len(data) == 1 {
		return string(data) // a single digit is the usual case, and needs no decoding
	}
	var name string
	if err := json.Unmarshal(data, &name); err == nil {
		return name
	}
	// JSON has one kind of number: 2.0 is 2.
	if n, err := strconv.ParseFloat(string(data), 64); err == nil {
		return strconv.FormatFloat(n, 'g', -1, 64)
	}
	return string(data)
}
