package scheduler_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/testenv"
	"github.com/macp-host/macp-host/internal/testwasm"
)

type (
	Module = testwasm.Module
	Func   = testwasm.Func
)

// withNeighbour is a started rig with a healthy plugin, which must still answer at the end.
func withNeighbour(t *testing.T) *rig {
	r := newRig(t)
	r.addNeighbour()
	return r
}

func (r *rig) addNeighbour() {
	r.load("neighbour", testguest.Wasm(r, "counter"), config.Entry{Limits: abi.Limits{MemoryMB: 32}})
	r.Start()
}

func (r *rig) neighbourAnswers() {
	r.Helper()
	r.do("nan", "send_direct", message("neighbour", "there?"))
	require.True(r, strings.HasSuffix(r.next("nan").Content, " there?"))
}

var envTypes = map[string]string{
	"alloc": "i64 -> i64", "free": "i64", "length": "i64 -> i64", "length_unsafe": "i64 -> i64", "reset": "", "memory_bytes": "-> i64",
	"load_u8": "i64 -> i32", "load_u64": "i64 -> i64", "store_u8": "i64 i32", "store_u64": "i64 i64",
	"input_load_u8": "i64 -> i32", "input_load_u64": "i64 -> i64", "input_set": "i64 i64",
	"input_offset": "-> i64", "input_length": "-> i64",
	"output_set": "i64 i64", "output_offset": "-> i64", "output_length": "-> i64", "error_set": "i64", "error_get": "-> i64",
	"config_get": "i64 -> i64", "var_get": "i64 -> i64", "var_set": "i64 i64",
	"http_request": "i64 i64 -> i64", "http_status_code": "-> i32", "http_headers": "-> i64",
	"get_log_level": "-> i32", "log_trace": "i64", "log_debug": "i64", "log_info": "i64", "log_warn": "i64", "log_error": "i64",
}

var wasiTypes = map[string]string{
	"random_get": "i32 i32 -> i32", "fd_write": "i32 i32 i32 i32 -> i32", "poll_oneoff": "i32 i32 i32 i32 -> i32", "proc_exit": "i32",
	"clock_time_get": "i32 i64 i32 -> i32", "fd_prestat_get": "i32 i32 -> i32", "environ_sizes_get": "i32 i32 -> i32",
	"path_open": "i32 i32 i32 i32 i32 i64 i64 i32 i32 -> i32", "sock_accept": "i32 i32 i32 -> i32",
}

// guest runs code as on_messages, with an i32 and an i64 local. It imports all of
// Extism, every operation and some of WASI. $text makes a block of some of its memory.
func guest(code string, more ...Func) Module {
	m := Module{Funcs: append(more, Func{Name: "on_messages", Locals: "i32 i64", Code: code}, Func{
		Name: "text", Type: "i32 i32 -> i64", Locals: "i64 i32", Code: `
			local.get 1 i64.extend_i32_u call $alloc local.set 2
			loop local.get 2 local.get 3 i64.extend_i32_u i64.add  local.get 0 local.get 3 i32.add i64.load  call $store_u64
				local.get 3 i32.const 8 i32.add local.tee 3 local.get 1 i32.lt_u br_if 0 end
			local.get 2`,
	})}
	for name, signature := range envTypes {
		m.Imports = append(m.Imports, "extism:host/env "+name+" "+signature)
	}
	for name, signature := range wasiTypes {
		m.Imports = append(m.Imports, "wasi_snapshot_preview1 "+name+" "+signature)
	}
	for _, op := range abi.Operations() {
		m.Imports = append(m.Imports, abi.ImportModule+" "+op.Import+" i64 -> i64")
	}
	slices.Sort(m.Imports)
	return m
}

// texts gathers the strings of a guest's data.
type texts struct{ data string }

// block returns the code that makes a block of s.
func (t *texts) block(s string) string {
	t.data += s
	return fmt.Sprintf(" i32.const %d i32.const %d call $text ", len(t.data)-len(s), len(s))
}

func (t *texts) guest(code string) Module {
	m := guest(code)
	m.Data, m.Pages = t.data, 2+len(t.data)>>16
	return m
}

func (r *rig) tryLoad(id string, m Module, entry config.Entry) error {
	return r.loadBytes(id, m.Bytes(), entry)
}

func (r *rig) loadBytes(id string, wasm []byte, entry config.Entry) error {
	entry.Limits.MaxAttempts = cmp.Or(entry.Limits.MaxAttempts, 1)
	plugin := catalog.Package{Path: id + ".wasm", Manifest: abi.Manifest{ID: id}, Runtime: catalog.RuntimeWasm, Code: wasm}
	return r.Plugins.Load(r.Context(), lifecycle.Candidate{ID: id, Plugin: plugin, Entry: entry, Approved: true})
}

// provoke loads a guest, sends it a message, and returns why that failed.
func (r *rig) provoke(id string, m Module, entry config.Entry) string {
	r.Helper()
	require.NoError(r, r.tryLoad(id, m, entry))
	r.say(id, "go", notify)
	return r.failure().Error
}

func (r *rig) entries(id string) []admin.AuditEntry {
	r.Helper()
	entries, err := r.Reports.Audit(r.Context(), store.AuditQuery{AgentID: id, Limit: 10_000})
	require.NoError(r, err)
	return entries
}

// recorded waits for an entry whose kind, operation, subject and outcome hold the text.
func (r *rig) recorded(id, kind, text string) (found admin.AuditEntry) {
	r.Helper()
	testenv.Until(r, id+"'s record has the "+kind+" "+text, func() bool {
		return slices.ContainsFunc(r.entries(id), func(e admin.AuditEntry) bool {
			found = e
			return e.Kind == kind && strings.Contains(e.Op+" "+e.Subject+": "+e.Outcome, text)
		})
	})
	return found
}

// replies has the puppet make direct calls.
func (r *rig) replies(id string, calls ...Op) (replies []string) {
	r.Helper()
	r.tell(id, Script{Name: "calls", Calls: calls})
	for _, reply := range r.calls("calls#1", "replies")[1].Replies {
		replies = append(replies, string(reply))
	}
	return replies
}

// procCount counts what Linux lists for this process.
func procCount(t *testing.T, name string) int {
	path := filepath.Join("/proc/self", name)
	if entries, err := os.ReadDir(path); err == nil {
		return len(entries)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		testenv.Missing(t, path)
	}
	return strings.Count(string(text), "\n")
}
