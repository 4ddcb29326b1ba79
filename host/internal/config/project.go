package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/macp-host/macp-host/internal/textfile"
)

const (
	dbSuffix = ".macp.db"
	// idFile keeps the id of a project whose database is not named after it.
	idFile = ".macp/project-id"
)

// findProjectID returns the id of a project whose settings give none. The id comes from the folder's name at first.
// It must survive a renaming of the folder, since it names the database and the default channel.
// hasDBPath says that the settings name the database.
func findProjectID(root string, hasDBPath bool) (string, error) {
	saved, err := textfile.Read(filepath.Join(root, idFile), maxFileBytes)
	if err == nil {
		return Slug(string(saved)), nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("reading the project's id: %w", err)
	}
	byFolder := Slug(filepath.Base(root))
	folder := filepath.Join(root, ".macp")
	if exists(filepath.Join(folder, byFolder+dbSuffix)) {
		return byFolder, nil
	}
	entries, _ := os.ReadDir(folder) // opening the database reports a folder that cannot be used
	var names []string
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), dbSuffix); ok && id == Slug(id) {
			names = append(names, entry.Name())
		}
	}
	switch {
	case len(names) == 1:
		return strings.TrimSuffix(names[0], dbSuffix), nil
	case len(names) == 0, hasDBPath:
		return byFolder, nil
	}
	return "", fmt.Errorf("%s holds several buses (%s), and none is named after the project's folder; "+
		"in macp.yaml, set projectId to the name before %s of the one that you mean", folder, strings.Join(names, ", "), dbSuffix)
}

// KeepProjectID saves an id that came from the folder's name, unless the database's name already records it.
// A command calls it after opening the bus. It writes nothing in a folder that is not a project and only uses
// a bus elsewhere.
func (c *Config) KeepProjectID() error {
	folder := filepath.Join(c.Project, ".macp")
	path := filepath.Join(c.Project, idFile)
	if !c.IDFromFolder || exists(filepath.Join(folder, c.ProjectID+dbSuffix)) || exists(path) {
		return nil
	}
	_, dbPathInside := within(c.Project, c.DBPath)
	holdsDB := dbPathInside && c.DBURL == ""
	isProject := holdsDB || exists(filepath.Join(c.Project, yamlFile)) || exists(folder)
	if !isProject {
		return nil
	}
	return textfile.Replace(path, []byte(c.ProjectID+"\n"))
}

// followMove returns the database of a project that was at formerRoot when init wrote its absolute paths.
// If there is a database at both places, it returns the one under root, with an error.
func followMove(db, formerRoot, root string) (string, error) {
	rel, inside := within(formerRoot, db)
	if !inside || sameFile(formerRoot, root) {
		return db, nil
	}
	own := filepath.Join(root, rel)
	switch {
	case !exists(own) && exists(db), sameFile(own, db):
		return db, nil // root is a second checkout, which shares the first one's bus
	case !exists(own) && exists(filepath.Join(formerRoot, ProjectFile)):
		return db, nil // root is a second checkout, and the bus has not been created yet
	case exists(db):
		return own, fmt.Errorf(`this project was copied or moved from %s, and there is a bus at both %s and %s; `+
			`run "macp-host init" to use the second, or "macp-host init --db FILE" to choose`, formerRoot, db, own)
	}
	return own, nil
}

// resolveNamedRoot returns the folder that MACP_PROJECT_ROOT stands for. Init writes that variable
// into the assistants' settings, so after a move it still names the project's former folder.
func resolveNamedRoot(named, workDir string) (string, error) {
	if exists(filepath.Join(named, ProjectFile)) {
		return named, nil
	}
	if here := findUp(workDir, ProjectFile); here != "" && FormerRoot(here) == named {
		return here, nil
	}
	if !exists(named) {
		return "", fmt.Errorf(`MACP_PROJECT_ROOT names %s, which does not exist; `+
			`if the project has moved, run "macp-host init" in its new folder`, named)
	}
	return named, nil
}

// within reports whether a path is inside an absolute folder, and returns the path relative to the folder.
func within(folder, path string) (rel string, inside bool) {
	rel, err := filepath.Rel(folder, path)
	return rel, err == nil && filepath.IsAbs(folder) && filepath.IsLocal(rel)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
