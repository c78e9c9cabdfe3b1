package mysql

import (
	"context"
	"errors"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"etlctl/internal/fault"
	"etlctl/internal/row"
	"etlctl/internal/source"
	"etlctl/internal/target"
)

func TestBadURLsShowNoPassword(t *testing.T) {
	for _, raw := range []string{"mysql://u:s3cret", "mysql://u:1/s3cret@h/db", "mysql://u:1?s3cret@h/db", "mysql://u:1#s3cret@h/db",
		"mysql://u:s3cret%zz@h/db", "mysql:u:s3cret@h/db", "mysql://u:s3cret@h", "mysql://u:s3cret@h:99999/db", "mysql://:s3cret@h/db",
		"mysql://u@h/db?password=s3cret", "mysql://u@h/db?ssl-mode=s3cret", "mysql://u@h/db?tls=s3cret", "mysql://u:s3cret@h/db?connect-timeout=0",
		"mysql://u:s3cret@h/db?ssl-mode=verify-ca", "mysql://u:s3cret@h/db?ssl-ca=absent.pem", "mysql://u:s3cret@h/db?ssl-cert=absent.pem"} {
		_, err := Open(raw, source.Options{Connections: 1})
		if fault.RemedyOf(err) == "" || strings.Contains(err.Error()+fault.RemedyOf(err), "s3cret") {
			t.Errorf("%s gave %v", raw, err)
		}
	}
}

func TestURLDefaults(t *testing.T) {
	t.Setenv("MYSQL_PWD", "from the environment")
	for raw, want := range map[string]struct {
		address, password string
		tls               bool
	}{
		"mariadb://u:p%40%2F@DB.example/shop":      {"mysql://db.example:3306/shop", "p@/", true},
		"mysql://u@[::1]:3307/a%20b":               {"mysql://[::1]:3307/a%20b", "from the environment", false},
		"mysql://u:@localhost/a?tls=skip-verify":   {"mysql://localhost:3306/a", "", true},
		"mysql://u:p@/a?socket=/run/mysqld/socket": {"mysql://localhost/a?socket=/run/mysqld/socket", "p", false},
	} {
		config, err := parseURL(raw)
		if err != nil || address(config) != want.address || config.Passwd != want.password || (config.TLS != nil) != want.tls {
			t.Errorf("%s gave %+v, %v", raw, config, err)
		}
	}
}

// fails checks that the fixture cannot list its tables, for a lasting reason, and returns the remedy.
func (f *fixture) fails(cause string) string {
	f.Helper()
	_, err := f.List(f.ctx)
	if err == nil || fault.ClassOf(err) != fault.Failed || fault.RemedyOf(err) == "" || !strings.Contains(err.Error(), cause) {
		f.Errorf("got %v (%s), want a failure with %q", err, fault.RemedyOf(err), cause)
	}
	return fault.RemedyOf(err)
}

func TestWaysToConnect(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY)")
		s := f.db.Server
		ways := []string{"?socket=" + url.QueryEscape(filepath.Join(s.Dir, "socket")), "?ssl-mode=preferred"}
		if f.maria {
			f.as(f.db.URL+"?ssl-mode=required", false).fails("TLS")
		} else {
			ca := "?ssl-ca=" + url.QueryEscape(filepath.Join(s.Dir, "data", "ca.pem"))
			ways = append(ways, "?ssl-mode=REQUIRED", ca, ca+"&ssl-cert="+url.QueryEscape(filepath.Join(s.Dir, "data", "client-cert.pem"))+
				"&ssl-key="+url.QueryEscape(filepath.Join(s.Dir, "data", "client-key.pem")))
			f.as(f.db.URL+ca+"&ssl-mode=verify-identity", false).fails("certificate")
			f.as(f.db.URL+strings.Replace(ca, "ca.pem", "client-cert.pem", 1), false).fails("certificate")
		}
		for _, way := range ways {
			other := f.as(f.db.URL+way, false)
			if other.table("t").Place != f.table("t").Place {
				f.Errorf("%s leads to another place", way)
			}
			_, err := other.Subscribe(f.ctx, source.Subscription{})
			f.must(err)
			status, err := other.status(f.ctx, "Ssl_cipher")
			if encrypted := !f.maria && strings.HasPrefix(way, "?ssl"); err != nil || encrypted != (status["ssl_cipher"] != "") {
				f.Errorf("%s: cipher %q, %v", way, status["ssl_cipher"], err)
			}
		}
	})
}

func TestFailuresToConnect(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	(&fixture{T: t, ctx: t.Context()}).as("mysql://u:p@"+silent.Addr().String()+"/db?connect-timeout=1", false).fails("no answer")
	rude, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer rude.Close()
	go func() {
		if c, err := rude.Accept(); err == nil {
			_, _ = c.Write([]byte("SSH-2.0-other\r\n"))
			_ = c.Close()
		}
	}()
	(&fixture{T: t, ctx: t.Context()}).as("mysql://u:p@"+rude.Addr().String()+"/db", false).fails("hung up before the login")
	each(t, func(f *fixture) {
		f.as(strings.Replace(f.db.URL, f.db.Server.Password, "wrong", 1), false).fails("Access denied")
		f.as(f.db.URL+"_absent", false).fails("Unknown database")
		proxy := f.db.Server.Proxy(f.T)
		proxy.Refuse(true)
		far := f.as(proxy.Via(f.db.URL), false)
		far.fails("connect to")
		proxy.Refuse(false)
		_, err := far.List(f.ctx)
		f.must(err)
		proxy.Refuse(true)
		proxy.Cut()
		if _, err := far.List(f.ctx); fault.ClassOf(err) != fault.Transient {
			f.Errorf("a server that went away gave %v", err)
		}
	})
}

func TestMissingPrivilegesNameTheirGrant(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, hidden int)")
		partial := f.db.Account(f.T, "SELECT (id) ON t").URL
		f.exec(fault.RemedyOf(f.as(partial, false).table("t").Unreadable))
		if table := f.as(partial, false).table("t"); table.Unreadable != nil || len(table.Columns) != 2 {
			f.Errorf("after the grant: %+v", table)
		}
		table := f.table("t")
		f.exec(fault.RemedyOf(f.as(partial, true).write(target.Tx.Insert, rows(table, "1", "1"))))
		writer := f.as(partial, true)
		f.must(writer.write(target.Tx.Insert, rows(table, "1", "1")))
		f.must(writer.PrepareLedger(f.ctx, ""))
		stranger := f.db.Account(f.T).URL
		_, grant, _ := strings.Cut(f.as(stranger, false).fails("Access denied"), ", or ")
		f.exec(grant)
		f.as(stranger, false).table("t")
	})
}

func TestReadsChangeNothingAndEndCleanly(t *testing.T) {
	each(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9), (10)",
			"CREATE VIEW many AS SELECT a.id FROM t a, t b, t c, t d, t e, t f",
			"CREATE FUNCTION writes() RETURNS int DETERMINISTIC BEGIN DELETE FROM emptied; RETURN 1; END", "CREATE TABLE emptied (id int)")
		table, many := f.table("t"), f.table("many")
		f.must(f.write(target.Tx.Insert, rows(table, "11")))
		ignore := func(*row.Chunk) error { return nil }
		if err := f.Read(f.ctx, source.Query{Table: table, Columns: table.Columns, Filter: source.Filter{Where: "writes()"}}, ignore); err == nil {
			f.Error("a read on a connection that has written could write")
		}
		q, stop := source.Query{Table: many, Columns: many.Columns}, errors.New("stop")
		if err := f.Read(f.ctx, q, func(*row.Chunk) error { return stop }); !errors.Is(err, stop) {
			f.Errorf("an error of emit gave %v", err)
		}
		ctx, cancel := context.WithCancel(f.ctx)
		defer cancel()
		if err := f.Read(ctx, q, func(*row.Chunk) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
			f.Errorf("a cancelled read gave %v", err)
		}
		proxy := f.db.Server.Proxy(f.T)
		proxy.CutAfter(1 << 20)
		if err := f.as(proxy.Via(f.db.URL), false).Read(f.ctx, q, ignore); fault.ClassOf(err) != fault.Transient {
			f.Errorf("a cut read gave %v", err)
		}
		f.must(f.write(target.Tx.Insert, rows(table, "12")))
	})
}
