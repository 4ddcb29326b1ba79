// Package config reads the host's settings into one [Config].
//
// The config area guarantees that a Config from [Load] has been checked, with defaults filled in and paths made
// absolute, and that an error names the flag, variable or file that holds the bad value. Flags override MACP_*
// variables, which override macp.yaml, which overrides .macp/config.json. A plugin's entry is checked only when
// [Config.Entry] reads it, so that a mistake there stops only that plugin. The area never rewrites macp.yaml.
//
// The area has one package, config:
//
//   - config.go, entry.go and triggers.go define the settings.
//   - load.go merges the sources, and files.go finds and reads the settings files.
//   - project.go works out a project's id and database, also after its folder was moved or copied.
//   - cache.go names the cache folders.
//
// The config area may import no other area.
package config
