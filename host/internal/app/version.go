package app

import "runtime/debug"

const modulePath = "github.com/macp-host/macp-host"

// Version returns what the Go toolchain stamped on this module, which in an embedding program is a dependency.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "(devel)"
	}
	for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if module.Path == modulePath && module.Version != "" {
			return module.Version
		}
	}
	return "(devel)"
}
