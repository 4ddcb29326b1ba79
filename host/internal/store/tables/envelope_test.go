package tables

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

func TestDirectEncodingMatchesTheJSONLibrary(t *testing.T) {
	t.Parallel()
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"", "ann", "é<&>\u2028\x7f", "\xff", "\uFFFD", "a\nb", `\`, beforeSessionID, beforeName,
	}))
	rapid.Check(t, func(t *rapid.T) {
		var encoder EnvelopeEncoder
		for range 4 {
			d := &store.Delivery{Content: text.Draw(t, "content"), Envelope: store.Envelope{
				From:             abi.Sender{AgentID: text.Draw(t, "agent"), SessionID: "s", Name: text.Draw(t, "name")},
				RelevanceTags:    rapid.SliceOfN(text, 0, 1).Draw(t, "tags"),
				Confidence:       rapid.SampledFrom([]float64{1, 0, 0.25}).Draw(t, "confidence"),
				SourceReferences: rapid.SliceOfN(text, 0, 1).Draw(t, "references"),
				AckLevel:         rapid.SampledFrom([]string{"queued", "received", "processed", ""}).Draw(t, "level"),
			}}
			size := int64(len(d.Content))
			want := store.EnvelopeColumns{
				From:    jsonText(fromColumn(d.From)),
				Context: jsonText(contextColumn{d.RelevanceTags, d.Confidence, d.SourceReferences, size}),
				Ack:     jsonText(ackColumn{d.AckLevel}),
			}
			require.Equal(t, want, encoder.Encode(d))

			read := decodeEnvelope(want, size)
			require.False(t, read.Malformed)
			require.Equal(t, abi.Sender(decodeColumn(want.From, fromColumn{}, new(bool))), read.From)
			read.Original = nil
			require.Equal(t, want, new(EnvelopeEncoder).Encode(&store.Delivery{Content: d.Content, Envelope: read}))
		}
	})
}

func TestAnotherProgramsColumnsAreStoredAgainUnchanged(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		columns store.EnvelopeColumns
		want    store.Envelope
	}{
		"unknown keys": {
			store.EnvelopeColumns{From: `{"agent_id":"a","session_id":"s","name":"n","x":"y"}`, Context: `{"confidence":0.5}`, Ack: `{}`},
			store.Envelope{From: abi.Sender{AgentID: "a", SessionID: "s", Name: "n"}, Confidence: 0.5},
		},
		"malformed": {
			store.EnvelopeColumns{From: `{"agent_id":"a",`, Context: `{"confidence":0,"relevance_tags":7}`, Ack: ackQueued},
			store.Envelope{Confidence: 1, AckLevel: "queued", Malformed: true},
		},
	} {
		read := decodeEnvelope(c.columns, 0)
		c.want.Original = &c.columns
		assert.Equal(t, c.want, read, name)
		assert.Equal(t, c.columns, new(EnvelopeEncoder).Encode(&store.Delivery{Envelope: read}), name)
	}
}
