package main

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestGeneratedFilesAreUpToDate(t *testing.T) {
	files, err := generate(testenv.Path(t, "."))
	require.NoError(t, err)
	for path, want := range files {
		have, err := os.ReadFile(testenv.Path(t, path))
		require.NoError(t, err)
		if string(have) != string(want) {
			t.Errorf("%s is stale; run go generate ./...", path)
		}
	}
}

func TestEveryCodeOfTheSchemaIsDefined(t *testing.T) {
	var schema struct {
		Defs struct{ ReasonCode struct{ Enum []string } } `json:"$defs"`
	}
	readShared(t, "data/macp.schema.json", &schema)
	m, err := loadModel(testenv.Path(t, "abi"))
	require.NoError(t, err)
	ours := []string{"MACP_OK"}
	for _, c := range m.constants["Code"] {
		ours = append(ours, c.value)
	}
	require.Len(t, schema.Defs.ReasonCode.Enum, 12)
	assert.Subset(t, ours, schema.Defs.ReasonCode.Enum)
}

func TestOperationsTakeTheReferencesInputs(t *testing.T) {
	var reference struct {
		Tools []struct {
			Name        string
			InputSchema struct {
				Properties map[string]any
				Required   []string
			}
		}
	}
	readShared(t, "data/mcp-tools.json", &reference)
	matched := 0
	for _, op := range abi.Operations() {
		for _, tool := range reference.Tools {
			if tool.Name != op.Import {
				continue
			}
			matched++
			var required []string
			for _, f := range shape.Fields(op.Input) {
				delete(tool.InputSchema.Properties, f.Key)
				if f.Required {
					required = append(required, f.Key)
				}
			}
			assert.Empty(t, tool.InputSchema.Properties, op.Name)
			assert.ElementsMatch(t, tool.InputSchema.Required, required, op.Name)
		}
	}
	assert.Equal(t, 7+37, matched)
}

func readShared(t *testing.T, name string, v any) {
	data, err := os.ReadFile(testenv.Shared(t, name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, v))
}
