package main

import (
	"encoding/binary"
	"encoding/json"
)

//go:wasmimport extism:host/env alloc
func alloc(n uint64) uint64

//go:wasmimport extism:host/env free
func free(block uint64)

//go:wasmimport extism:host/env length
func length(block uint64) uint64

//go:wasmimport extism:host/env load_u64
func load(offset uint64) uint64

//go:wasmimport extism:host/env store_u64
func store(offset, value uint64)

//go:wasmimport extism:host/env input_offset
func inputOffset() uint64

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env output_set
func outputSet(block, n uint64)

//go:wasmimport extism:host/env log_warn
func logWarn(block uint64)

//go:wasmimport extism:host/user macp_run_send
func opRunSend(uint64) uint64

//go:wasmimport extism:host/user macp_run_events
func opRunEvents(uint64) uint64

//go:wasmimport extism:host/user macp_run_state
func opRunState(uint64) uint64

//go:wasmimport extism:host/user macp_register
func opRegister(uint64) uint64

//go:wasmimport extism:host/user macp_deregister
func opDeregister(uint64) uint64

//go:wasmimport extism:host/user macp_join_channel
func opJoinChannel(uint64) uint64

//go:wasmimport extism:host/user macp_leave_channel
func opLeaveChannel(uint64) uint64

//go:wasmimport extism:host/user macp_send_channel
func opSendChannel(uint64) uint64

//go:wasmimport extism:host/user macp_send_direct
func opSendDirect(uint64) uint64

//go:wasmimport extism:host/user macp_poll
func opPoll(uint64) uint64

//go:wasmimport extism:host/user macp_ack
func opAck(uint64) uint64

//go:wasmimport extism:host/user macp_state_get
func opStateGet(uint64) uint64

//go:wasmimport extism:host/user macp_state_set
func opStateSet(uint64) uint64

//go:wasmimport extism:host/user macp_schedule
func opSchedule(uint64) uint64

//go:wasmimport extism:host/user macp_unschedule
func opUnschedule(uint64) uint64

//go:wasmimport extism:host/user macp_http_start
func opHTTPStart(uint64) uint64

//go:wasmimport extism:host/user macp_http_read
func opHTTPRead(uint64) uint64

//go:wasmimport extism:host/user macp_http_cancel
func opHTTPCancel(uint64) uint64

//go:wasmimport extism:host/user macp_wait
func opWait(uint64) uint64

//go:wasmimport extism:host/user macp_list_files
func opListFiles(uint64) uint64

//go:wasmimport extism:host/user macp_read_file
func opReadFile(uint64) uint64

func call(op string, in any) []byte {
	data, isText := in.(string)
	if !isText && in != nil {
		encoded, _ := json.Marshal(in)
		data = string(encoded)
	}
	block := put([]byte(data))
	if data == "bad offset" {
		block = 1 << 40
	}
	var reply uint64
	switch op {
	case "register":
		reply = opRegister(block)
	case "deregister":
		reply = opDeregister(block)
	case "join_channel":
		reply = opJoinChannel(block)
	case "leave_channel":
		reply = opLeaveChannel(block)
	case "send_channel":
		reply = opSendChannel(block)
	case "send_direct":
		reply = opSendDirect(block)
	case "poll":
		reply = opPoll(block)
	case "ack":
		reply = opAck(block)
	case "state_get":
		reply = opStateGet(block)
	case "state_set":
		reply = opStateSet(block)
	case "schedule":
		reply = opSchedule(block)
	case "unschedule":
		reply = opUnschedule(block)
	case "http_start":
		reply = opHTTPStart(block)
	case "http_read":
		reply = opHTTPRead(block)
	case "http_cancel":
		reply = opHTTPCancel(block)
	case "wait":
		reply = opWait(block)
	case "run_send":
		reply = opRunSend(block)
	case "run_events":
		reply = opRunEvents(block)
	case "run_state":
		reply = opRunState(block)
	case "list_files":
		reply = opListFiles(block)
	case "read_file":
		reply = opReadFile(block)
	}
	defer free(reply)
	defer free(block)
	return get(reply, length(reply))
}

func input() []byte { return get(inputOffset(), inputLength()) }

func output(data []byte) { outputSet(put(data), uint64(len(data))) }

func put(data []byte) uint64 {
	block := alloc(uint64(len(data)+7) &^ 7)
	padded := []byte(string(data) + "       ")
	for i := 0; i < len(data); i += 8 {
		store(block+uint64(i), binary.LittleEndian.Uint64(padded[i:]))
	}
	return block
}

func get(offset, n uint64) (data []byte) {
	for i := uint64(0); i < n; i += 8 {
		data = binary.LittleEndian.AppendUint64(data, load(offset+i))
	}
	return data[:n]
}
