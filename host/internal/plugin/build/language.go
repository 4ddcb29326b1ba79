package build

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// language describes how to create and build plugins in one programming language.
type language struct {
	// name is also the name of the language's folder under templates.
	name string
	// marker is a glob for a file that a plugin in this language has at the top of its folder.
	marker string
	// sources are globs for the names of the files that go into the module.
	sources []string
	// tests is a glob for the names of test files, which are not sources.
	tests string
	// outputFolder is the folder inside the plugin's, if any, where the compiler keeps files of its own.
	outputFolder string
	// setUp completes a folder that has the template's files.
	setUp func(dir, id string) error
	// compile refreshes the folder's copy of the SDK, and returns the module.
	compile func(ctx context.Context, dir string, progress io.Writer) ([]byte, error)
}

// languages lists the supported languages. A plugin is in the first language whose marker its folder has.
var languages = []language{goLanguage, rustLanguage, jsLanguage, cLanguage}

func languageOf(dir string) (language, error) {
	var markers []string
	for _, l := range languages {
		names, err := filesMatching(dir, l.marker)
		if err != nil {
			return language{}, err
		}
		if len(names) > 0 {
			return l, nil
		}
		markers = append(markers, l.marker)
	}
	return language{}, fmt.Errorf("%s has no source to build: it has none of %s", dir, strings.Join(markers, ", "))
}

func (l language) isSource(name string) bool {
	if matches(l.tests, name) {
		return false
	}
	return slices.ContainsFunc(l.sources, func(pattern string) bool { return matches(pattern, name) })
}
