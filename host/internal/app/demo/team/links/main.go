// The links plugin finds relative links that lead nowhere. A link to a file is
// checked at once. A link to an anchor waits in state until every file has been seen.
package main

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/host/internal/app/demo/team/review"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		switch m.Type {
		case review.TypeTree:
			return c.Set("tree/"+m.MessageID, m.Content)
		case review.TypeFile:
			return checkFile(c, m.Context.SourceReferences[0], m.Content)
		case review.TypeEnd:
			return c.Schedule("anchors", 0, nil)
		}
		return nil
	})
	macp.OnTimer(checkAnchors)
}

// anchorLink is a link to an anchor in a file that exists.
type anchorLink struct {
	Line           int
	File, Fragment string
	Written        string
}

func checkFile(c *macp.Context, file, text string) error {
	if err := loadTree(c); err != nil {
		return err
	}
	links, anchors := scan(text)
	var findings []review.Finding
	var later []anchorLink
	checked := 0
	for _, l := range links {
		target, fragment, ok := resolve(file, l.target)
		if !ok {
			continue
		}
		checked++
		if written := fmt.Sprintf("%.200s", l.target); !exists(target) {
			findings = append(findings, review.Finding{Path: file, Line: l.line, Kind: review.BrokenLink, Detail: written})
		} else if !builtInAnchor.MatchString(fragment) {
			later = append(later, anchorLink{l.line, target, fragment, written})
		}
	}
	if _, err := review.Add(c, "links", checked); err != nil {
		return err
	}
	if err := c.Set("anchors/"+file, append([]string{}, anchors...)); err != nil {
		return err
	}
	if later != nil {
		if err := c.Set("later/"+file, later); err != nil {
			return err
		}
	}
	return review.Report(c, findings, macp.Advisory)
}

// checkAnchors checks a few files each time that its timer fires, so that the work of one call does not grow with
// the folder.
func checkAnchors(c *macp.Context, timer macp.Timer) error {
	page, err := c.List("later/", "", 10)
	if err != nil {
		return err
	}
	if len(page) == 0 {
		total, err := review.Add(c, "links", 0)
		if err != nil {
			return err
		}
		return review.Tell(c, review.TypeDone, review.Done{Links: total})
	}
	var findings []review.Finding
	cache := anchorCache{}
	for _, entry := range page {
		var links []anchorLink
		if _, err := c.Get(entry.Key, &links); err != nil {
			return err
		}
		for _, l := range links {
			broken, err := cache.isBroken(c, l)
			if err != nil {
				return err
			}
			if broken {
				file := strings.TrimPrefix(entry.Key, "later/")
				findings = append(findings, review.Finding{Path: file, Line: l.Line, Kind: review.BrokenAnchor, Detail: l.Written})
			}
		}
		c.Delete(entry.Key)
	}
	if err := review.Report(c, findings, macp.Advisory); err != nil {
		return err
	}
	return c.Schedule(timer.Name, 0, nil)
}

// anchorCache holds the sorted anchors of the files that have been read from state.
type anchorCache map[string][]string

// isBroken reports whether a link's target file lacks the link's anchor.
func (cache anchorCache) isBroken(c *macp.Context, l anchorLink) (bool, error) {
	anchors, known := cache[l.File]
	if !known {
		if _, err := c.Get("anchors/"+l.File, &anchors); err != nil {
			return false, err
		}
		slices.Sort(anchors)
		cache[l.File] = anchors
	}
	if anchors == nil {
		return false, nil // the file is not Markdown, or was not reviewed
	}
	_, found := slices.BinarySearch(anchors, l.Fragment)
	return !found, nil
}

var (
	// notRelative matches a URL, a path from a site's root, and a template's placeholder.
	notRelative   = regexp.MustCompile(`^(?:[a-zA-Z][a-zA-Z0-9+.-]*:|/)|\{\{|\{%|\$\{`)
	builtInAnchor = regexp.MustCompile(`^(?:|top|readme|l\d+(?:-l\d+)?)$`)
)

// resolve returns where a link in a file leads, unless that cannot be checked.
func resolve(file, link string) (target, fragment string, ok bool) {
	if link == "" || notRelative.MatchString(link) {
		return "", "", false
	}
	target, fragment, _ = strings.Cut(link, "#")
	target, _, _ = strings.Cut(target, "?")
	if target == "" {
		target = file
	} else {
		target = path.Join(path.Dir(file), unescape(target))
	}
	for dir := target; dir != "."; dir = path.Dir(dir) {
		if dir == ".." || dir != target && tree[dir+"/"] {
			return "", "", false // outside the folder, or in a part that is not listed
		}
	}
	return target, strings.TrimPrefix(strings.ToLower(unescape(fragment)), "user-content-"), true
}

func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// exists reports whether a path is in the tree. It also accepts page and page.html for page.md, as site generators
// do.
func exists(target string) bool {
	return target == "." || tree[target] || tree[target+"/"] || tree[strings.TrimSuffix(target, ".html")+".md"]
}

// tree caches the set of paths that is in state. All of its parts arrive before the first file.
var tree map[string]bool

func loadTree(c *macp.Context) error {
	if tree != nil {
		return nil
	}
	parts, err := c.List("tree/", "", 1_000_000)
	if err != nil {
		return err
	}
	paths := map[string]bool{}
	for _, part := range parts {
		var list string
		if _, err := c.Get(part.Key, &list); err != nil {
			return err
		}
		for name := range strings.SplitSeq(list, "\x00") {
			paths[name] = true
		}
	}
	tree = paths
	return nil
}

func main() {}
