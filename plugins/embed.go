// Package plugins carries the source of the plugins that are bundled with macp-host.
package plugins

import (
	"embed"

	"github.com/macp-host/macp-host/internal/sources"
)

//go:embed forward llm-agent redact
var bundled embed.FS

//go:embed adapters/*.js adapters/core
var adapters embed.FS

func init() { sources.Plugins, sources.Adapters = bundled, adapters }
