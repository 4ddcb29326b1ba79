// Package sources holds the SDKs and the bundled plugins as text. Only a package in
// their own folders can embed them, and it would be public: so those packages
// export nothing, and fill these in when they are imported.
package sources

import "embed"

var (
	// SDKs has a folder for each guest and worker SDK.
	SDKs embed.FS
	// Plugins has a folder for each bundled plugin.
	Plugins embed.FS
	// Adapters joins JavaScript frameworks to the SDK, of which it becomes a part.
	Adapters embed.FS
)
