package app_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/ops"
)

// The pages that hold the content are destroyed, so whatever reads them fails.
func TestListingAgentsReadsNoContent(t *testing.T) {
	options := app.Options{DB: filepath.Join(t.TempDir(), "bus.db")}
	c, err := app.Open(t.Context(), options)
	require.NoError(t, err)
	sent, err := ops.Typed[abi.SendResult](t.Context(), c.Ops, c.Ops.Operator("ann"), "send_direct",
		abi.SendDirectInput{DestinationAgentID: "ann", Draft: abi.Draft{Content: strings.Repeat("x", 100_000)}})
	require.NoError(t, err)
	require.NoError(t, c.Close())

	file, err := os.ReadFile(options.DB)
	require.NoError(t, err)
	pageSize := int(binary.BigEndian.Uint16(file[16:]))
	for at := 0; at < len(file); at += pageSize {
		if page := file[at : at+pageSize]; len(bytes.Trim(page[4:], "x")) == 0 {
			copy(page, "gone") // in place of the next page's number
		}
	}
	require.NoError(t, os.WriteFile(options.DB, file, 0o600))

	c, err = app.Open(t.Context(), options)
	require.NoError(t, err)
	defer c.Close()
	agents, err := c.Reports.Agents(t.Context())
	require.NoError(t, err)
	assert.Equal(t, int64(1), agents[0].Pending)
	_, err = c.Maintenance.Prune(t.Context(), time.Hour)
	require.NoError(t, err, "nor does looking for messages that have expired")
	_, err = ops.Typed[abi.MessageStatusResult](t.Context(), c.Ops, c.Ops.Operator("ann"), "message_status",
		abi.MessageStatusInput{MessageID: sent.MessageID})
	require.Error(t, err, "a query that does read past the content fails")
}
