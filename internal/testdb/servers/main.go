// Command servers starts one set of test servers, runs a command whose tests share them, and stops
// them:
//
//	go run ./internal/testdb/servers -- go test ./...
//
// With no command it prints the line that lets another shell use them, and waits for Ctrl-C.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"etlctl/internal/testdb"
)

func main() {
	flag.Parse()
	err := run(flag.Args())
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer cancel()
	servers, err := launchAll()
	if err == nil {
		err = serve(ctx, servers, args)
	}
	for _, s := range servers {
		err = errors.Join(err, s.Close())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "servers:", err)
	}
	return err
}

// launchAll returns the servers that started, also with an error.
func launchAll() ([]*testdb.Server, error) {
	names := testdb.Names(testdb.Postgres, testdb.MySQL)
	servers := make([]*testdb.Server, len(names))
	var group errgroup.Group
	for i, name := range names {
		group.Go(func() (err error) {
			if servers[i], err = testdb.Launch(name, testdb.Options{}); testdb.Optional(name, err) {
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(servers, func(s *testdb.Server) bool { return s == nil }), err
}

func serve(ctx context.Context, servers []*testdb.Server, args []string) error {
	list, err := json.Marshal(servers)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		for _, s := range servers {
			fmt.Printf("# %-8s %s\n", s.Name, s.URL(""))
		}
		fmt.Printf("export %s='%s'\n", testdb.EnvVar, list)
		<-ctx.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), testdb.EnvVar+"="+string(list))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	return cmd.Run()
}
