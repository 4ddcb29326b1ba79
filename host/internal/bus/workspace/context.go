package workspace

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// Searched maps each kind that query_context returns to its part of the workspace.
var Searched = map[string]abi.Grant{
	store.KindGoal: abi.GrantGoals, store.KindMemory: abi.GrantMemory, store.KindTask: abi.GrantTasks, store.KindDoc: abi.GrantVault,
}

// QueryContext implements query_context.
func QueryContext(t *bus.Tx, c bus.Caller, in *abi.QueryContextInput) (result abi.QueryContextResult, err error) {
	ranking, err := newRanking(in.Query, in.Limit)
	if err != nil {
		return result, err
	}
	scopes, err := visibleScopes(t, c, "", in.ChannelID)
	for kind, part := range Searched {
		if err == nil && mayRead(c, part) {
			err = ranking.read(t, kind, scopes)
		}
	}
	if err != nil {
		return result, err
	}
	r := newReply(&result.Truncation)
	for _, m := range ranking.best() {
		found, err := describe(t, m.kind, m.id)
		if err != nil {
			return result, err
		}
		if found == nil {
			continue
		}
		hit := abi.ContextHit{
			Kind:     m.kind,
			ID:       m.id,
			Score:    m.score,
			Title:    found.title,
			Snippet:  ranking.snippet(found.source),
			Metadata: shape.Encode(found.metadata),
		}
		if !add(r, &result.Results, hit, 0) {
			break
		}
	}
	return result, nil
}

type description struct {
	title, source string
	metadata      map[string]any
}

// describe returns nil for a row that another program stored with no id.
func describe(t *bus.Tx, kind, id string) (*description, error) {
	switch kind {
	case store.KindGoal:
		g, err := t.Goals().GetBare(id)
		if g == nil {
			return nil, err
		}
		metadata := map[string]any{"type": g.Type, "status": g.Status, "parentGoalId": g.ParentGoalID}
		return &description{g.Title, g.Description, metadata}, nil
	case store.KindMemory:
		m, err := t.Memories().Get(id)
		if m == nil {
			return nil, err
		}
		metadata := map[string]any{"scope": m.Scope, "channelId": m.ChannelID, "tags": memoryOf(t, *m).Tags}
		return &description{m.Key, m.Value, metadata}, nil
	case store.KindTask:
		k, err := t.Tasks().Get(id)
		if k == nil {
			return nil, err
		}
		source := k.Description + "\n" + orEmpty(k.Result)
		metadata := map[string]any{"status": k.Status, "goalId": k.GoalID, "profileSlug": k.ProfileSlug}
		return &description{k.Title, source, metadata}, nil
	}
	d, err := t.Vault().ByID(id)
	if d == nil {
		return nil, err
	}
	metadata := map[string]any{"path": d.Path, "tags": docOf(t, *d).Tags}
	return &description{d.Title, d.Content, metadata}, nil
}
