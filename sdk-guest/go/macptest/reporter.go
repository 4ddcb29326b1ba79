package macptest

import (
	"context"
	"fmt"
	"testing"
)

// reporter is the part of [testing.TB] that a Host uses.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	Context() context.Context
}

func reporterFor(t testing.TB) reporter {
	if t == nil {
		return panicReporter{}
	}
	return t
}

// panicReporter is the reporter outside a test, where the only way to fail is to panic.
type panicReporter struct{}

func (panicReporter) Helper() {}
func (panicReporter) Fatalf(format string, args ...any) {
	panic("macptest: " + fmt.Sprintf(format, args...))
}
func (panicReporter) Cleanup(func())           {}
func (panicReporter) Context() context.Context { return context.Background() }
