package ops

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/abi"
)

func TestGrantedListsTheOperationsOfEachGrant(t *testing.T) {
	t.Parallel()
	memory := []string{"get_memory", "list_memories", "search_memory", "query_context", "watch"}
	for text, want := range map[string][]string{
		`{}`:                                 nil,
		`{"direct": ["ann"]}`:                {"send_direct"},
		`{"runs": true}`:                     {"run_send", "run_events", "run_state"},
		`{"tools": ["*"]}`:                   {"list_tools", "call_tool"},
		`{"read": {"repo": {}}}`:             {"list_files", "read_file"},
		`{"workspace": {"memory": "read"}}`:  memory,
		`{"workspace": {"memory": "write"}}`: append([]string{"set_memory", "delete_memory", "resolve_memory"}, memory...),
	} {
		var grant abi.Permissions
		assert.NoError(t, json.Unmarshal([]byte(text), &grant))
		assert.ElementsMatch(t, want, Granted(&grant), text)
	}
}
