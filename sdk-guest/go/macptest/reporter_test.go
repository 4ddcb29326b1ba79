package macptest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

func TestHostWithoutATestPanicsInPlaceOfFailing(t *testing.T) {
	macp.OnMessage(func(*macp.Context, macp.Message) error {
		_, err := macp.ListAgents()
		return err
	})
	t.Cleanup(func() { macp.OnMessage(nil) })
	host := macptest.New(nil, macptest.Options{})

	const want = "macptest: the plugin called list_agents; give it an answer in macptest.Options.Stubs"
	assert.PanicsWithValue(t, want, func() { host.Deliver(macp.Message{}) })
}
