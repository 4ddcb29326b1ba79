package workspace_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestRecordedAnswersOfTheReference(t *testing.T) {
	t.Parallel()
	var recorded struct {
		Clock    string
		Sessions map[string]string
		Cases    []struct {
			Op, Caller   string
			Input        json.RawMessage
			Result       any
			Error        *struct{ ReasonCode abi.Code }
			InsteadError abi.Code
			Writes       bool
		}
	}
	data, err := os.ReadFile(testenv.Shared(t, "data/reference-v1.expected.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &recorded))
	require.Len(t, recorded.Cases, 52)
	dump, err := os.ReadFile(testenv.Shared(t, "data/reference-v1.sql"))
	require.NoError(t, err)
	untouched := testenv.OpenSQL(t, ":memory:")
	untouched.Run(string(dump))

	for i, c := range recorded.Cases {
		t.Run(fmt.Sprint(i, " ", c.Op), func(t *testing.T) {
			w := newWorld(t, "PRAGMA synchronous = OFF", string(dump))
			w.setClock(recorded.Clock)
			a := agent{w, bus.Caller{Kind: bus.OperatorCaller, AgentID: c.Caller, SessionID: recorded.Sessions[c.Caller]}}
			if c.Error != nil || c.InsteadError != "" {
				_, err := a.try(c.Op, string(c.Input))
				require.Error(t, err)
				require.NotErrorIs(t, err, abi.ErrInternal)
				code := c.InsteadError
				if code == "" {
					code = c.Error.ReasonCode
				}
				if code != "" {
					require.ErrorIs(t, err, code)
				}
			} else {
				var got any
				require.NoError(t, json.Unmarshal([]byte(a.json(c.Op, string(c.Input))), &got))
				holds(t, "result", c.Result, got)
			}

			if teststore.OnPostgreSQL() {
				return // where times have one form, and the copy has compared the rows
			}
			if !c.Writes {
				assert.Subset(t, w.sql.Dump(), untouched.Dump())
			}
			for _, table := range untouched.Rows(`SELECT name FROM sqlite_schema WHERE type = 'table'`) {
				primaryKey := untouched.Rows(`SELECT name FROM pragma_table_info(?) WHERE pk`, table)
				keys := `SELECT rowid, ` + strings.Join(append(primaryKey, "0"), ", ") + ` FROM ` + table
				assert.Subset(t, w.sql.Rows(keys), untouched.Rows(keys), table)
			}
		})
	}
}

// holds allows got to have more fields, and any new id.
func holds(t *testing.T, path string, want, got any) {
	switch want := want.(type) {
	case map[string]any:
		require.IsType(t, want, got, path)
		for key := range want {
			require.Contains(t, got, key, path)
			holds(t, path+"."+key, want[key], got.(map[string]any)[key])
		}
	case []any:
		require.IsType(t, want, got, path)
		require.Len(t, got, len(want), path)
		for i := range want {
			holds(t, fmt.Sprintf("%s[%d]", path, i), want[i], got.([]any)[i])
		}
	default:
		if want == "<new-uuid>" {
			assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, got, path)
		} else {
			assert.Equal(t, want, got, path)
		}
	}
}
