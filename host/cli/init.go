package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/mcpsetup"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/internal/pgurl"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

func initCommand() *cobra.Command {
	cmd := command("init", "Set this folder up so that coding assistants join its bus", 0, 0, initProject)
	cmd.Flags().String("channel", "", "the default `channel` (default: the project's id)")
	cmd.Flags().Bool("force", false, "rewrite .macp/config.json, and keep none of its values")
	cmd.Flags().StringSlice("only", mcpsetup.Assistants, "the `assistants` to set up")
	return cmd
}

func initProject(in *invocation) error {
	assistants, _ := in.cmd.Flags().GetStringSlice("only")
	for _, name := range assistants {
		if !slices.Contains(mcpsetup.Assistants, name) {
			return usagef("--only: there is no assistant %.40q; choose among %s", name, strings.Join(mcpsetup.Assistants, ", "))
		}
	}
	project, err := in.projectHere()
	if err != nil {
		return err
	}
	files, err := mcpsetup.Run(project, assistants)
	if err != nil {
		return err
	}
	for _, f := range files {
		fmt.Fprintf(in.out, "%-9s  %s", f.Outcome, f.Name)
		if f.Outcome == mcpsetup.Skipped {
			fmt.Fprint(in.out, ", which links to outside the project")
		}
		fmt.Fprintln(in.out)
	}
	// Load the settings as an assistant will, with none of this command's flags and variables.
	none := func(string) string { return "" }
	cfg, err := config.Load(config.Sources{WorkDir: project.Root, Flag: none, Getenv: none})
	if err != nil {
		return err
	}
	fmt.Fprintf(in.out, "\nRestart your assistants. They will meet in the channel %s, on the bus %s\n",
		plain.Line(cfg.DefaultChannel), plain.Line(cfg.DBName))
	if cmp.Or(cfg.DBURL, cfg.DBPath) != project.DBPath || cfg.DefaultChannel != project.Channel {
		fmt.Fprintln(in.progress, "That is not what you asked for, since macp.yaml overrides .macp/config.json.")
	}
	if strings.Contains(project.Program, "go-build") {
		fmt.Fprintln(in.progress,
			`The files name a binary that "go run" made and may remove. Install macp-host, and run "macp-host init" again.`)
	}
	return nil
}

func (in *invocation) projectHere() (p mcpsetup.Project, err error) {
	p = mcpsetup.Project{Force: in.flag("force") == "true", Now: time.Now()}
	p.Root, err = os.Getwd()
	if err != nil {
		return p, err
	}
	_, statErr := os.Stat(filepath.Join(p.Root, config.ProjectFile))
	cfg, err := config.Load(config.Sources{
		WorkDir:         p.Root,
		Flag:            in.flag,
		Getenv:          getenvWithoutProjectRoot,
		SkipProjectFile: p.Force || statErr != nil,
		PreferOwnBus:    true,
	})
	if err != nil {
		return p, err
	}
	p.ID, p.Channel, p.DBPath = cfg.ProjectID, cfg.DefaultChannel, cmp.Or(cfg.DBURL, cfg.DBPath)
	if pgurl.HasPassword(cfg.DBURL) {
		return p, errors.New("init would write the database's password to a file that people commit; " +
			"leave it out of the URL, and keep it in ~/.pgpass or PGPASSWORD")
	}
	// A folder that was moved or cloned has a bus of its own.
	if former := config.FormerRoot(p.Root); in.flag("db") == "" && filepath.Dir(p.DBPath) == filepath.Join(former, ".macp") {
		p.DBPath = filepath.Join(p.Root, ".macp", filepath.Base(p.DBPath))
	}
	if info, err := os.Stat(p.DBPath); err == nil && info.IsDir() {
		return p, fmt.Errorf("%s is a folder; name a database file", p.DBPath)
	}
	if channel := strings.TrimSpace(in.flag("channel")); channel != "" {
		p.Channel = config.Slug(channel)
	}
	if err := shape.CheckName("--channel", p.Channel); err != nil {
		return p, usageError{err}
	}
	p.Program, err = ownPath()
	return p, err
}

// getenvWithoutProjectRoot hides MACP_PROJECT_ROOT, since init always sets up the working folder.
func getenvWithoutProjectRoot(name string) string {
	if name == "MACP_PROJECT_ROOT" {
		return ""
	}
	return os.Getenv(name)
}

// ownPath returns this program's absolute path, since editors often have another PATH.
// It prefers the link on PATH, which survives an upgrade.
func ownPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	if link, err := exec.LookPath("macp-host"); err == nil {
		pathInfo, _ := os.Stat(path)
		linkInfo, _ := os.Stat(link)
		if os.SameFile(pathInfo, linkInfo) {
			return filepath.Abs(link)
		}
	}
	return path, nil
}
