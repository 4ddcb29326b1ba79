package runtime

import (
	"context"
	"sync/atomic"
)

// Progress tells a runtime that a long call is getting somewhere, as a tool loop
// does with each answer from its model. The methods of a nil Progress report none.
type Progress struct {
	waiting, steps atomic.Int64
}

type progressKey struct{}

// WithProgress returns a context for a call that reports its progress.
func WithProgress(ctx context.Context, p *Progress) context.Context {
	return context.WithValue(ctx, progressKey{}, p)
}

// ProgressOf returns the progress of a call's context, or nil.
func ProgressOf(ctx context.Context) *Progress {
	p, _ := ctx.Value(progressKey{}).(*Progress)
	return p
}

// Begin notes that the call waits for a step that has a time limit of its own.
func (p *Progress) Begin() (end func(succeeded bool)) {
	p.waiting.Add(1)
	return func(succeeded bool) {
		if succeeded {
			p.steps.Add(1)
		}
		p.waiting.Add(-1)
	}
}

// Waiting reports whether a step is under way.
func (p *Progress) Waiting() bool { return p != nil && p.waiting.Load() > 0 }

// Steps counts the steps that have succeeded.
func (p *Progress) Steps() int64 {
	if p == nil {
		return 0
	}
	return p.steps.Load()
}
