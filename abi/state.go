package abi

import "encoding/json"

// StateGetInput is the input of state_get.
type StateGetInput struct {
	Key string `json:"key" check:"required,max=4096"`
	// Lets a concurrent plugin's turn overwrite the key even if another turn changes it after this read.
	Peek bool `json:"peek,omitzero"`
}

// StateGetResult is the result of state_get.
type StateGetResult struct {
	// Null if the key is absent.
	Value json.RawMessage `json:"value"`
}

// StateSetInput is the input of state_set.
type StateSetInput struct {
	Key   string          `json:"key" check:"required,max=4096"`
	Value json.RawMessage `json:"value" check:"required,max=4194304"`
}

// StateDeleteInput is the input of state_delete.
type StateDeleteInput struct {
	Key string `json:"key" check:"required,max=4096"`
}

// StateListInput is the input of state_list.
type StateListInput struct {
	// List only the keys that start with this prefix.
	Prefix string `json:"prefix,omitzero" check:"max=4096"`
	// List only the keys after this one. Pass the last key of the previous page.
	After string `json:"after,omitzero" check:"max=4096"`
	Limit int    `json:"limit,omitzero" check:"min=1,max=1000,default=100"`
}

// StateListResult is the result of state_list.
type StateListResult struct {
	Entries []StateEntry `json:"entries"`
	// Whether there is another page. Large values can end a page before `limit`.
	More bool `json:"more"`
}

// StateEntry is a key and its value.
type StateEntry struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

// ScheduleInput is the input of schedule.
type ScheduleInput struct {
	Name string `json:"name" check:"required,name"`
	// The delay until the timer fires: at most 100 years.
	AfterMs int64 `json:"afterMs,omitzero" check:"min=0,max=3155760000000"`
	// Passed to `on_timer`.
	Data json.RawMessage `json:"data,omitzero" check:"max=1048576"`
}

// UnscheduleInput is the input of unschedule.
type UnscheduleInput struct {
	Name string `json:"name" check:"required,name"`
}
