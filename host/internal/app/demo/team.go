package demo

import (
	"embed"
	"io/fs"

	"github.com/macp-host/macp-host/host/internal/app/demo/team/review"
	"github.com/macp-host/macp-host/host/internal/plugin/build"
)

//go:embed team
var source embed.FS

var members = []string{review.Dealer, review.Links, review.Secrets, review.Tally, review.Rogue}

// Team has a folder for each member, and one for what they share.
func Team() build.Bundle {
	team, _ := fs.Sub(source, "team")
	return build.Bundle{Source: team, Module: build.Module + "/host/internal/app/demo/team"}
}
