package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"etlctl/internal/testdb"
)

// scratchPrefix starts the names of databases that last for one case.
const scratchPrefix = "scratch_"

// A lab is the servers and files that the cases share.
type lab struct {
	ctx     context.Context
	rows    int
	binary  string
	keep    string // empty if nothing outlasts the run
	dir     string // emptied after each case
	servers map[string]*testdb.Server
}

func newLab(ctx context.Context, rows int, binary, keep string) (l *lab, err error) {
	l = &lab{ctx: ctx, rows: rows, servers: map[string]*testdb.Server{}}
	if l.binary, err = filepath.Abs(binary); err != nil {
		return nil, err
	}
	if keep != "" {
		if l.keep, err = filepath.Abs(keep); err != nil {
			return nil, err
		}
	}
	l.dir, err = os.MkdirTemp("", "etlctl-bench-")
	return l, err
}

func (l *lab) close() error {
	err := os.RemoveAll(l.dir)
	for _, s := range l.servers {
		err = errors.Join(err, s.Close())
	}
	return err
}

// server returns the maintenance database of a server, which it starts on first use. A name that ends in +log
// is a second server, with its change log on.
func (l *lab) server(name string) (database, error) {
	if l.servers[name] == nil {
		options := testdb.Options{Durable: true}
		if l.keep != "" {
			options.Dir = filepath.Join(l.keep, name)
		}
		product, logged := strings.CutSuffix(name, "+log")
		if logged {
			options.Settings = map[string][]string{"pg": {"wal_level=logical"}, "mariadb": {"log_bin=binlog", "binlog_format=ROW"}}[product]
		}
		s, err := testdb.Launch(product, options)
		if err != nil {
			return database{}, err
		}
		l.servers[name] = s
	}
	return database{lab: l, server: l.servers[name]}, nil
}

// scratch creates a database for this case; clause follows its name in CREATE DATABASE.
func (l *lab) scratch(server, clause string) (database, error) {
	name := scratchPrefix + strings.ToLower(rand.Text()[:8])
	if server == "sqlite" {
		file, err := testdb.Launch(server, testdb.Options{})
		return database{l, file, filepath.Join(l.dir, name+".db")}, err
	}
	admin, err := l.server(server)
	if err != nil {
		return database{}, err
	}
	db := admin.sibling(name)
	return db, admin.exec("CREATE DATABASE " + db.name + " " + clause)
}

// tidy drops scratch databases and files, an interrupted run's too.
func (l *lab) tidy() error {
	if l.ctx.Err() != nil {
		return nil
	}
	for _, s := range l.servers {
		names, err := database{lab: l, server: s}.siblings()
		if err != nil {
			return err
		}
		for _, name := range names {
			if !strings.HasPrefix(name, scratchPrefix) {
				continue
			}
			if err := (database{l, s, name}).drop(); err != nil {
				return err
			}
		}
	}
	return errors.Join(os.RemoveAll(l.dir), os.Mkdir(l.dir, 0o700))
}

// time returns how long work takes, once earlier work has no writes left to compete with it.
func (l *lab) time(label string, work func() error) (time.Duration, error) {
	for _, s := range l.servers {
		if err := (database{lab: l, server: s}).checkpoint(); err != nil {
			return 0, err
		}
	}
	syscall.Sync()
	start := time.Now()
	if err := work(); err != nil {
		return 0, fmt.Errorf("%s: %w", label, err)
	}
	took := time.Since(start)
	log.Printf("%s: %.3f s", label, took.Seconds())
	return took, nil
}

// output runs cmd, until Ctrl-C at the latest. It returns what cmd printed, also with an error,
// unless cmd.Stdout is set. If watch is not nil it is called often while cmd runs.
func (l *lab) output(cmd *exec.Cmd, watch func(pid int)) (string, error) {
	var stdout, stderr strings.Builder
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr, cmd.Dir = &stderr, l.dir
	if err := cmd.Start(); err != nil {
		return "", err
	}
	defer context.AfterFunc(l.ctx, func() { _ = cmd.Process.Signal(os.Interrupt) })()
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	var tick <-chan time.Time
	if watch != nil {
		tick = time.Tick(10 * time.Millisecond)
	}
	for {
		select {
		case <-tick:
			watch(cmd.Process.Pid)
		case err := <-done:
			if err != nil {
				text := stdout.String() + stderr.String()
				err = fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, text[max(0, len(text)-2000):])
			}
			return strings.TrimSpace(stdout.String()), err
		}
	}
}

// hold serves the source tables, and an empty database beside each, until Ctrl-C.
func (l *lab) hold() error {
	for _, server := range []string{"pg", "mariadb"} {
		source, err := l.orders(server, l.rows)
		if err != nil {
			return err
		}
		target, err := l.scratch(server, "")
		if err != nil {
			return err
		}
		fmt.Printf("%[1]s_SOURCE=%[2]s\n%[1]s_TARGET=%[3]s\n", strings.ToUpper(server), source.url(), target.url())
	}
	<-l.ctx.Done()
	return nil
}
