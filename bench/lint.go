//go:build ruleguard

package main

// The linter compiles ../tools/lint/rules.go within this module too, so go.mod must keep the package that the rules import.
import _ "github.com/quasilyte/go-ruleguard/dsl"
