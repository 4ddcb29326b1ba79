package store

import "time"

// Schedules records how far each of the operator's schedules has fired.
type Schedules interface {
	// LastTick returns the last tick of a schedule that was handled, or the zero time.
	LastTick(name string) (time.Time, error)
	PutLastTick(name string, tick time.Time)
}
