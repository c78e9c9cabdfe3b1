package main

import (
	"fmt"
	"strings"

	"etlctl/internal/engine/mysql"
	"etlctl/internal/engine/postgres"
	"etlctl/internal/engine/sqlite"
	"etlctl/internal/fault"
	"etlctl/internal/run"
	"etlctl/internal/source"
	"etlctl/internal/target"
)

// connect gives a run the engines of its URLs. They connect when first used.
func connect(r *run.Run, writable, preview bool) (closeAll func(), err error) {
	closeAll = func() {
		// Everything that matters was committed, or has been reported, by now.
		if r.Source != nil {
			_ = r.Source.Close()
		}
		if r.Target != nil {
			_ = r.Target.Close()
		}
	}
	options := source.Options{Connections: int(r.Settings.MaxConnections)}
	if url := r.Settings.Source; url != "" {
		from, err := openDatabase(url, options)
		if err != nil {
			return closeAll, fmt.Errorf("--source: %w", err)
		}
		r.Source = from
	}
	if url := r.Settings.Target; url != "" {
		options.Writable, options.Preview = writable, preview
		to, err := openDatabase(url, options)
		if err != nil {
			return closeAll, fmt.Errorf("--target: %w", err)
		}
		r.Target = to
	}
	return closeAll, nil
}

func openDatabase(url string, options source.Options) (target.Target, error) {
	switch scheme, _, _ := strings.Cut(url, ":"); scheme {
	case "postgres", "postgresql":
		return postgres.Open(url, options)
	case "mysql", "mariadb":
		return mysql.Open(url, options)
	case "sqlite":
		return sqlite.Open(url, options)
	}
	// The text is not repeated, since it may hold a password.
	return nil, fault.Fail("write postgres://USER@HOST/DB, mysql://USER@HOST/DB or sqlite:PATH", "the URL is of no known kind")
}
