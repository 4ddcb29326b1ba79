// Package sdkguest carries the source of the guest SDKs, so that macp-host can
// give a new plugin or worker its SDK without a download.
package sdkguest

import (
	"embed"

	"github.com/macp-host/macp-host/internal/sources"
)

//go:embed go rust/Cargo.toml rust/src c/macp.h c/parts js/package.json js/runtime js/src js/types
//go:embed js/intl/package.json js/intl/*.js
//go:embed worker-python/macp_worker_sdk/*.py worker-python/macp_worker_sdk/py.typed
//go:embed worker-node/package.json worker-node/index.js worker-node/index.d.ts worker-node/types.d.ts
var files embed.FS

func init() { sources.SDKs = files }
