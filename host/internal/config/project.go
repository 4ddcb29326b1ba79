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

// findProjectID is for a project whose settings give no id. The id comes from the folder's
// name at first, and must outlast that name, since it names the database and the default channel.
func findProjectID(root string, namesDB bool) (string, error) {
	if kept, err := textfile.Read(filepath.Join(root, idFile), maxFileBytes); err == nil {
		return Slug(string(kept)), nil
	} else if !errors.Is(err, fs.ErrNotExist) {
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
	case len(names) == 0, namesDB:
		return byFolder, nil
	}
	return "", fmt.Errorf("%s holds several buses (%s), and none is named after the project's folder; "+
		"in macp.yaml, set projectId to the name before %s of the one that you mean", folder, strings.Join(names, ", "), dbSuffix)
}

// KeepProjectID writes down an id that came from the folder's name, unless a database's name
// has it. It is for a command that has opened the bus, and leaves alone a folder
// that is no project and merely uses a bus elsewhere.
func (c *Config) KeepProjectID() error {
	path := filepath.Join(c.Project, idFile)
	if !c.IDFromFolder || exists(filepath.Join(c.Project, ".macp", c.ProjectID+dbSuffix)) || exists(path) {
		return nil
	}
	_, holdsDB := within(c.Project, c.DBPath)
	if (!holdsDB || c.DBURL != "") && !exists(filepath.Join(c.Project, "macp.yaml")) && !exists(filepath.Dir(path)) {
		return nil
	}
	return textfile.Replace(path, []byte(c.ProjectID+"\n"))
}

// followMove returns the database of a project that was at formerRoot when init wrote its absolute paths.
// If the file is at both places, it returns the project's own, with an error.
func followMove(db, formerRoot, root string) (string, error) {
	rel, inside := within(formerRoot, db)
	if !inside || sameFile(formerRoot, root) {
		return db, nil
	}
	own := filepath.Join(root, rel)
	switch {
	case !exists(own) && exists(db), sameFile(own, db):
		return db, nil // another checkout, which shares the first one's bus
	case !exists(own) && exists(filepath.Join(formerRoot, ProjectFile)):
		return db, nil // the same, before there is a bus
	case exists(db):
		return own, fmt.Errorf(`this project was copied or moved from %s, and there is a bus at both %s and %s; `+
			`run "macp-host init" to use the second, or "macp-host init --db FILE" to choose`, formerRoot, db, own)
	}
	return own, nil
}

// namedRoot checks MACP_PROJECT_ROOT, which init writes into the assistants' settings, and which a move leaves behind.
func namedRoot(named, workDir string) (string, error) {
	if exists(filepath.Join(named, ProjectFile)) {
		return named, nil
	}
	if here := findUp(workDir, ProjectFile); here != "" && FormerRoot(here) == named {
		return here, nil
	}
	if !exists(named) {
		return "", fmt.Errorf(`MACP_PROJECT_ROOT names %s, which does not exist; if the project has moved, run "macp-host init" in its new folder`, named)
	}
	return named, nil
}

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
