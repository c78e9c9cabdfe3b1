package testdb

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// nobody is the user and group that run servers for root, which they refuse to run as.
const nobody = 65534

const startTimeout = 2 * time.Minute

// A process is a running server.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// spawn starts cmd with its output in dir/log, and waits until ready returns nil. The process gets
// the signal orphaned if this one dies first.
func spawn(cmd *exec.Cmd, dir string, orphaned syscall.Signal, ready func() error) (*process, error) {
	log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	confine(cmd, dir)
	dieWithParent(cmd.SysProcAttr, orphaned)

	p := &process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal comes when the starting thread ends, so that thread must stay.
		runtime.LockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}

	deadline := time.After(startTimeout)
	for {
		if err = ready(); err == nil {
			return p, nil
		}
		select {
		case <-time.After(25 * time.Millisecond):
			continue
		case <-p.exited:
		case <-deadline:
			p.stop(orphaned)
		}
		text, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%s did not start: %w\n%s", cmd.Path, err, text[max(0, len(text)-3000):])
	}
}

// stop signals the process and waits for its end. It does nothing to a nil or ended process.
func (p *process) stop(signal syscall.Signal) {
	if p == nil {
		return
	}
	_ = p.cmd.Process.Signal(signal)
	select {
	case <-p.exited:
	case <-time.After(startTimeout):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// runIn runs a set-up program to its end, as the account that runs the servers.
func runIn(dir string, cmd *exec.Cmd) error {
	confine(cmd, dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, out)
	}
	return nil
}

// confine keeps cmd away from root's powers and from the terminal's Ctrl-C.
func confine(cmd *exec.Cmd, dir string) {
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, "HOME="+dir, "TMPDIR="+dir, "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
}

// serverDir makes dir, or a temporary directory if dir is empty, for the servers' account.
func serverDir(dir, name string) (string, error) {
	var err error
	if dir == "" {
		dir, err = os.MkdirTemp("", "testdb-"+name+"-")
	} else {
		err = os.MkdirAll(dir, 0o755)
	}
	if err == nil && os.Geteuid() == 0 {
		err = os.Chown(dir, nobody, nobody)
	}
	return dir, err
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", host+":0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// writeFile writes a file that only the servers' account can read.
func writeFile(path, text string) error {
	err := os.WriteFile(path, []byte(text), 0o600)
	if err == nil && os.Geteuid() == 0 {
		err = os.Chown(path, nobody, nobody)
	}
	return err
}
