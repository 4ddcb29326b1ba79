package demo

import (
	"embed"
	"io/fs"

	"github.com/macp-host/macp-host/host/internal/build"
	"github.com/macp-host/macp-host/host/internal/demo/team/review"
)

//go:embed team
var source embed.FS

var members = []string{review.Dealer, review.Links, review.Secrets, review.Tally, review.Rogue}

// Team has a folder for each member, and one for what they share.
func Team() build.Bundle {
	team, _ := fs.Sub(source, "team")
	return build.Bundle{Source: team, Module: build.Module + "/host/internal/demo/team"}
}
