package build

import (
	"bytes"
	"embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/textfile"
)

// A template's files end in .tmpl, so that no tool takes them for this module's own source.
//
//go:embed all:templates
var templates embed.FS

// frameworks lists the JavaScript frameworks that have an adapter. Their templates add to the template "adapter".
var frameworks = []string{"langgraph", "langchain", "openai-agents", "ai-sdk", "kaiban"}

// Templates lists the names that New accepts.
func Templates() (names []string) {
	for _, l := range languages {
		names = append(names, l.name)
	}
	return append(names, frameworks...)
}

// templateNamed returns a template's language, and its folders. A later folder's files replace an earlier one's.
func templateNamed(name string) (language, []string, error) {
	if slices.Contains(frameworks, name) {
		return jsLanguage, []string{jsLanguage.name, "adapter", name}, nil
	}
	if i := slices.IndexFunc(languages, func(l language) bool { return l.name == name }); i >= 0 {
		return languages[i], []string{name}, nil
	}
	return language{}, nil, fmt.Errorf("there is no template %q", name)
}

// New writes a plugin into a folder that is new or empty, and returns its id,
// which is the folder's name.
func New(dir, template string) (id string, err error) {
	language, folders, err := templateNamed(template)
	if err != nil {
		return "", err
	}
	id = catalog.NameOf(dir)
	if err := shape.CheckSlug("the folder's name is the plugin's id, and", id); err != nil {
		return "", err
	}
	if id == bus.OperatorID {
		return "", fmt.Errorf("the id %q belongs to the command line; name another folder", id)
	}
	entries, _ := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() != ".git" }) {
		return "", fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	files := map[string][]byte{}
	for _, folder := range folders {
		layer, err := readTree(templates, "templates/"+folder)
		if err != nil {
			return "", err
		}
		maps.Copy(files, layer)
	}
	for name, content := range files {
		name = strings.TrimSuffix(name, ".tmpl")
		content = bytes.ReplaceAll(content, []byte("{{id}}"), []byte(id))
		if err := textfile.Replace(filepath.Join(dir, name), content); err != nil {
			return "", err
		}
	}
	return id, language.setUp(dir, id)
}
