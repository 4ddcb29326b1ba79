// Package sources holds the SDKs and the bundled plugins as text. Only a package in
// their own folders can embed them, and it would be public: so those packages
// export nothing, and fill these in when they are imported.
package sources

import "embed"

var (
	// SDKs has a folder for each guest and worker SDK.
	SDKs embed.FS
	// Plugins has a folder for each bundled plugin, and Adapters the JavaScript frameworks' adapters.
	Plugins, Adapters embed.FS
)
