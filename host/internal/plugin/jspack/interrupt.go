package jspack

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"

	"github.com/evanw/esbuild/pkg/api"
)

// LangGraph's interrupt() throws, and LangGraph later runs the whole node again with the answers in order. That repeats
// the node's other tools, and can give one tool's answer to another. The adapter's interrupt() waits and returns instead,
// but LangGraph has no hook for that, so the bundler adds one. plugins/adapters/core/interrupt.js is the other side.

const (
	interruptModule = `[\\/]@langchain[\\/]langgraph[\\/]dist[\\/]interrupt\.c?js$`
	// hookedInterrupt has no line break, so the module's source map stays right.
	hookedInterrupt = `function interrupt(...args) { const hook = globalThis[Symbol.for("macp.interrupt")]; ` +
		`return hook ? hook(unhookedInterrupt, ...args) : unhookedInterrupt(...args); } function unhookedInterrupt(`
)

var (
	interruptDeclaration = regexp.MustCompile(`(?m)^function interrupt\(`)

	errInterruptNotHooked = errors.New("the LangGraph adapter cannot find interrupt() in this version of @langchain/langgraph; " +
		"use the version that `macp-host plugins new --template langgraph` installs")
)

// hookInterrupt returns an esbuild plugin that adds the hook. It fails a build that has the adapter, and lacks the hook.
func hookInterrupt(sdk string) api.Plugin {
	var hasAdapter, hooked, missed atomic.Bool
	adapter := "^" + regexp.QuoteMeta(filepath.Join(sdk, "adapters", "langgraph.js")) + "$"
	setup := func(build api.PluginBuild) {
		build.OnLoad(api.OnLoadOptions{Filter: adapter}, func(api.OnLoadArgs) (api.OnLoadResult, error) {
			hasAdapter.Store(true)
			return api.OnLoadResult{}, nil
		})
		build.OnLoad(api.OnLoadOptions{Filter: interruptModule}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			source, err := os.ReadFile(args.Path)
			if err != nil {
				return api.OnLoadResult{}, err
			}
			if !interruptDeclaration.Match(source) {
				missed.Store(true)
				return api.OnLoadResult{}, nil
			}
			hooked.Store(true)
			return api.OnLoadResult{Contents: new(interruptDeclaration.ReplaceAllLiteralString(string(source), hookedInterrupt))}, nil
		})
		build.OnEnd(func(result *api.BuildResult) (api.OnEndResult, error) {
			if len(result.Errors) == 0 && hasAdapter.Load() && (missed.Load() || !hooked.Load()) {
				return api.OnEndResult{}, errInterruptNotHooked
			}
			return api.OnEndResult{}, nil
		})
	}
	return api.Plugin{Name: "interrupt", Setup: setup}
}
