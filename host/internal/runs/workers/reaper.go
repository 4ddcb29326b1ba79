package workers

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/macp-host/macp-host/internal/self"
)

// A host that is killed cannot stop its workers or remove their keys. So the host starts one child process, the reaper,
// which is this same program. The reaper reads lines from its standard input, and cleans up when that input closes:
//
//	/tmp/macp-bootstrap-1    the folder of bootstrap files, to be removed
//	1234                     a process group to be stopped
//	-1234                    a process group that has ended, and must be left alone

const (
	// reaperVariable is set in the environment of the reaper.
	reaperVariable = "MACP_HOST_REAPER"
	folderPrefix   = "macp-bootstrap-"
)

// This runs in init so that the reaper also works in a program that embeds the host, and has a main of its own.
func init() {
	if os.Getenv(reaperVariable) != "" {
		runReaper()
		os.Exit(0)
	}
}

// runReaper is the main function of the reaper process.
func runReaper() {
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var folder string
	groups := map[int]bool{}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		id, err := strconv.Atoi(lines.Text())
		switch {
		case err != nil:
			folder = lines.Text()
		case id > 1: // signalling group 0 or 1 would reach the reaper's own group, or every process
			groups[id] = true
		default:
			delete(groups, -id)
		}
	}
	if strings.HasPrefix(filepath.Base(folder), folderPrefix) {
		_ = os.RemoveAll(folder)
	}
	var stopping sync.WaitGroup
	for id := range groups {
		stopping.Go(func() { stopGroup(id) })
	}
	stopping.Wait()
}

// reaper is the host's handle on the reaper process.
type reaper struct {
	// folder holds the bootstrap files.
	folder string
	cmd    *exec.Cmd
	input  io.WriteCloser
}

func startReaper() (*reaper, error) {
	program, err := self.Program()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program) //nolint:noctx // it has to outlive the host
	cmd.Env = append(os.Environ(), reaperVariable+"=1")
	cmd.SysProcAttr = newProcessGroup()
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, fmt.Errorf("opening a pipe to the process that cleans up after workers: %w", err)
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting the process that cleans up after workers: %w", err)
	}
	return &reaper{cmd: cmd, input: input}, nil
}

// ensureFolder creates the folder of bootstrap files if there is none. A cleaner of temporary files may have removed an
// earlier folder. Other users know that folder's name by now, so the new folder gets another.
func (r *reaper) ensureFolder() error {
	if _, err := os.Stat(r.folder); err == nil {
		return nil
	}
	folder, err := os.MkdirTemp("", folderPrefix)
	if err != nil {
		return err
	}
	r.folder, err = filepath.Abs(folder)
	if err != nil {
		return err
	}
	fmt.Fprintln(r.input, r.folder)
	return nil
}

// track makes the reaper stop a process group if the host dies before calling untrack.
func (r *reaper) track(group int) { fmt.Fprintln(r.input, group) }

func (r *reaper) untrack(group int) { fmt.Fprintln(r.input, -group) }

// stop makes the reaper clean up, and waits for it to exit.
func (r *reaper) stop() {
	_ = r.input.Close()
	_ = r.cmd.Wait()
}

// killAfter is how long a worker gets between SIGTERM and SIGKILL.
const killAfter = 5 * time.Second

// stopGroup asks a process and its children to end, and kills those that do not.
func stopGroup(id int) {
	deadline := time.Now().Add(killAfter)
	alive := signalGroup(id, syscall.SIGTERM)
	for alive {
		if time.Now().After(deadline) {
			signalGroup(id, syscall.SIGKILL)
			return
		}
		time.Sleep(10 * time.Millisecond) // we have to poll, since only a parent can wait for a process
		alive = signalGroup(id, 0)
	}
}
