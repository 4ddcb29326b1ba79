package httpapi

import (
	"math"
	"net/http"
	"net/url"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/internal/shape"
)

// MaxConversations is the most conversations that one response lists.
const MaxConversations = 100_000

func (a API) conversations(r *http.Request) (any, error) {
	q := queryOf(r)
	offset := q.number("offset", 0, 0, math.MaxInt32)
	limit := q.number("limit", 100, 1, MaxConversations)
	if q.err != nil {
		return nil, q.err
	}
	return a.Conversations.List(r.Context(), r.PathValue("id"), offset, limit)
}

func (a API) conversation(r *http.Request) (any, error) {
	q, address := conversationOf(r)
	cursor := q.number("cursor", 0, 0, math.MaxInt32)
	if q.err != nil {
		return nil, q.err
	}
	return a.Conversations.Show(r.Context(), r.PathValue("id"), address, cursor)
}

func (a API) deleteConversation(r *http.Request) (any, error) {
	q, address := conversationOf(r)
	if q.err != nil {
		return nil, q.err
	}
	return a.Conversations.Delete(r.Context(), r.PathValue("id"), address)
}

// conversationOf refuses a parameter that is malformed, unknown or empty, since ignoring it would address another conversation.
func conversationOf(r *http.Request) (q *query, address admin.ConversationAddress) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	q = &query{Values: values}
	if err != nil {
		q.reject("query", "is malformed: %v", err)
	}
	peers := 0
	for key := range q.Values {
		switch key {
		case "from", "channelId", "runId", "own":
			peers++
		case "name", "cursor":
		default:
			q.reject("query", "has the unknown parameter %.40q", key)
			continue
		}
		err := shape.CheckName(key, q.Get(key))
		if q.err == nil {
			q.err = ops.Invalid(err)
		}
	}
	if peers > 1 {
		q.reject("query", "may have only one of from, channelId, runId and own")
	}
	address.Conversation = abi.Conversation{From: q.Get("from"), ChannelID: q.Get("channelId"), RunID: q.Get("runId"), Name: q.Get("name")}
	address.Own = q.oneOf("own", "true") != ""
	return q, address
}

// ConversationQuery returns the query parameters that address a conversation.
func ConversationQuery(address admin.ConversationAddress) url.Values {
	values := url.Values{}
	parts := map[string]string{"from": address.From, "channelId": address.ChannelID, "runId": address.RunID, "name": address.Name}
	for key, value := range parts {
		if value != "" {
			values.Set(key, value)
		}
	}
	if address.Own {
		values.Set("own", "true")
	}
	return values
}
