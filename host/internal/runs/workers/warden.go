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

// A host that is killed cannot stop its workers or remove their keys. So it keeps
// one child, this program again, that is told of each worker on its standard
// input, and clears up when that closes.

const (
	wardenVariable = "MACP_HOST_WARDEN"
	folderPrefix   = "macp-bootstrap-"
)

func init() {
	if os.Getenv(wardenVariable) == "" {
		return
	}
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	folder, groups := "", map[int]bool{}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if id, err := strconv.Atoi(lines.Text()); err != nil {
			folder = lines.Text()
		} else if id > 1 {
			groups[id] = true
		} else {
			delete(groups, -id)
		}
	}
	if strings.HasPrefix(filepath.Base(folder), folderPrefix) {
		_ = os.RemoveAll(folder)
	}
	var all sync.WaitGroup
	for id := range groups {
		all.Go(func() { stopGroup(id) })
	}
	all.Wait()
	os.Exit(0)
}

type warden struct {
	// folder holds the bootstrap files.
	folder string
	cmd    *exec.Cmd
	input  io.WriteCloser
}

func startWarden() (*warden, error) {
	program, err := self.Program()
	if err != nil {
		return nil, err
	}
	w := &warden{cmd: exec.Command(program)} //nolint:noctx // it has to outlive the host
	w.cmd.Env, w.cmd.SysProcAttr = append(os.Environ(), wardenVariable+"=1"), ownGroup()
	if w.input, err = w.cmd.StdinPipe(); err == nil {
		err = w.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the process that clears up after workers: %w", err)
	}
	return w, nil
}

func (w *warden) makeFolder() (err error) {
	if w.folder, err = os.MkdirTemp("", folderPrefix); err == nil {
		w.folder, err = filepath.Abs(w.folder)
		fmt.Fprintln(w.input, w.folder)
	}
	return err
}

// guard has the group stopped if the host dies before release is called.
func (w *warden) guard(group int) (release func()) {
	fmt.Fprintln(w.input, group)
	return func() { fmt.Fprintln(w.input, -group) }
}

func (w *warden) dismiss() {
	_ = w.input.Close()
	_ = w.cmd.Wait()
}

const killAfter = 5 * time.Second

// stopGroup asks a process and its children to end, and kills those that do not.
func stopGroup(id int) {
	deadline := time.Now().Add(killAfter)
	for alive := signalGroup(id, syscall.SIGTERM); alive; alive = signalGroup(id, 0) {
		if time.Now().After(deadline) {
			signalGroup(id, syscall.SIGKILL)
			return
		}
		time.Sleep(10 * time.Millisecond) // nothing announces the end of another's child
	}
}
