package runtime

import "context"

type poolKey struct{}

// InPool returns a context for starting one of the many instances of a concurrent plugin's agent.
// Together they may hold only [PoolShare] of the memory that plugins share, so that they cannot starve the others.
func InPool(ctx context.Context, agentID string) context.Context {
	return context.WithValue(ctx, poolKey{}, agentID)
}

// PoolOf returns the id that was passed to InPool, or an empty string.
func PoolOf(ctx context.Context) string {
	agentID, _ := ctx.Value(poolKey{}).(string)
	return agentID
}

// PoolShare is a fraction. It does not apply to a pool's only instance.
const PoolShare = 0.75
