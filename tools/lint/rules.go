//go:build ruleguard

// Package lint holds the project's own lint rules, which .golangci.yml passes to gocritic's ruleguard check.
// The linter caches its results, so run "golangci-lint cache clean" after changing a rule.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

// sideEffectInHeader allows two kinds of statement in the header of an if or a switch:
// a declaration with :=, and an assignment to nothing but err and _.
// A pattern cannot match an else chain of any length, so the chains are spelled out up to two "else if".
func sideEffectInHeader(m dsl.Matcher) {
	m.Match(
		`if $init; $_ { $*_ }`,
		`if $init; $_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`switch $init; { $*_ }`,
		`switch $init; $_ { $*_ }`,
		`switch $init; $_.(type) { $*_ }`,
		`switch $init; $_ := $_.(type) { $*_ }`,
	).
		Where(!m["init"].Text.Matches(`^[\pL\w\s,]+:=`) && !m["init"].Text.Matches(`^((err|_),\s*)*(err|_) = `)).
		At(m["init"]).
		Report("the header hides a side effect; put the statement on a line of its own")
}

// orOnErrors rejects cmp.Or in place of error handling. It evaluates every argument, even after one has failed.
func orOnErrors(m dsl.Matcher) {
	m.Match(`cmp.Or($*_)`, `cmp.Or[$_]($*_)`).
		Where(m["$$"].Type.Implements("error")).
		Report("cmp.Or hides error handling; write if err != nil")
}
