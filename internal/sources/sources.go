// Package sources holds the SDKs and the bundled plugins as text. Only a package in
// their own folders can embed them, and such a package is public. So those packages
// export nothing, and set the variables below when they are imported.
package sources

import "embed"

var (
	// SDKs has a folder for each guest and worker SDK.
	SDKs embed.FS
	// Plugins has a folder for each bundled plugin.
	Plugins embed.FS
	// Adapters has the adapters for JavaScript frameworks, which are written out as part of the JavaScript SDK.
	Adapters embed.FS
)
