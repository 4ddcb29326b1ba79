package app_test

import (
	"go/build"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// areas lists the folders of host/internal, from the highest to the lowest.
var areas = []string{"app", "api", "runs", "plugin", "agent", "runtime", "ops", "egress", "bus", "store", "config"}

const areasPath = "github.com/macp-host/macp-host/host/internal/"

func TestAreasImportOnlyWhatTheirDocAllows(t *testing.T) {
	entries, err := os.ReadDir("..")
	require.NoError(t, err)
	var folders []string
	for _, entry := range entries {
		folders = append(folders, entry.Name())
	}
	require.ElementsMatch(t, areas, folders)

	for i, area := range areas {
		allowed := mayImport(t, area)
		assert.Subset(t, areas[i+1:], allowed, "%s/doc.go allows an area that is not below it", area)
		for path, importer := range importsOf(t, area) {
			inside, found := strings.CutPrefix(path, areasPath)
			imported, _, _ := strings.Cut(inside, "/")
			if found && imported != area && !slices.Contains(allowed, imported) {
				t.Errorf("%s imports %s, which %s/doc.go does not allow", importer, inside, area)
			}
		}
	}
}

// mayImport reads the last sentence of an area's doc.go.
func mayImport(t *testing.T, area string) []string {
	file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("..", area, "doc.go"), nil, parser.ParseComments)
	require.NoError(t, err)
	rule := regexp.MustCompile(`The ` + area + ` area may import(?: no other area|: (.+))\.\n$`).FindStringSubmatch(file.Doc.Text())
	require.NotNil(t, rule, "%s/doc.go does not end by saying what the area may import", area)
	return strings.Fields(strings.ReplaceAll(rule[1], ",", ""))
}

// importsOf maps each import of an area, its tests aside, to a folder that has that import.
func importsOf(t *testing.T, area string) map[string]string {
	imports := map[string]string{}
	everyPlatform := build.Default
	everyPlatform.UseAllFiles = true
	require.NoError(t, filepath.WalkDir(filepath.Join("..", area), func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		pkg, _ := everyPlatform.ImportDir(dir, 0) // a folder with no Go files has no imports
		for _, path := range pkg.Imports {
			imports[path] = dir
		}
		return nil
	}))
	require.NotEmpty(t, imports)
	return imports
}
