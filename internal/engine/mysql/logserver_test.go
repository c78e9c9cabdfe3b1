package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"etlctl/internal/source"
	"etlctl/internal/target"
	"etlctl/internal/testdb"
)

// TestOwnServer has what changes a whole server, or would disturb the followers of other tests.
func TestOwnServer(t *testing.T) {
	testdb.Each(t, func(t *testing.T, shared *testdb.Server) {
		s := testdb.Start(t, shared.Name)
		run := func(name string, test func(*fixture)) {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t, s)
				f.exec("CREATE TABLE t (id int PRIMARY KEY, b text)")
				test(f)
			})
		}
		run("XA", logOfXA)
		run("settings", logSettings)
		run("defaults", hostileDefaults)
		run("gaps", logGaps)
		run("unseen", logAheadOfReads)
		if s.Name == "mysql" {
			run("unsynced", logAheadOfTheDisk)
			run("without GTIDs", func(f *fixture) {
				f.exec("SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = OFF")
				logGaps(f)
			})
			run("unseen without GTIDs", logAheadOfReads)
		}
		run("distrust", logDistrusted)
	}, testdb.MySQL)
}

func (f *fixture) either(mysql, maria string) string {
	if f.maria {
		return maria
	}
	return mysql
}

func logOfXA(f *fixture) {
	p := f.tap("t")
	prepare := func(id string) string {
		return "XA START 'x'; INSERT INTO t VALUES (" + id + ", ''); XA END 'x'; XA PREPARE 'x';"
	}
	p.gives(prepare("1") + "XA ROLLBACK 'x'")
	p.gives(prepare("2")+"XA COMMIT 'x'", "touch t 2")
	p.gives("XA START 'x'; DELETE FROM t; XA END 'x'; XA COMMIT 'x' ONE PHASE", f.either("touch t 2", "remove t 2"))
	c := f.db.Conn(f.T)
	c.Exec(f.T, prepare("3"))
	p.gives("INSERT INTO t VALUES (4, '')", "put t 4,")
	c.Exec(f.T, "XA COMMIT 'x'")
	p.gives("DO 1", "rescan t")
}

func logSettings(f *fixture) {
	p, long := f.tap("t"), strings.Repeat("a", 999)
	p.gives("SET GLOBAL binlog_checksum = NONE; INSERT INTO t VALUES (1, ''); SET GLOBAL binlog_checksum = CRC32, binlog_row_metadata = FULL; DELETE FROM t",
		"put t 1,", "remove t 1")
	if f.maria {
		p.gives("SET GLOBAL log_bin_compress = ON; INSERT INTO t VALUES (1, '"+long+"'); UPDATE t SET id = 2; DELETE FROM t; /* "+long+" */ TRUNCATE t",
			"put t 1,"+long, "touch t 1", "put t 2,"+long, "remove t 2", "rescan t")
	} else {
		p.gives("SET gtid_next = 'AUTOMATIC:tagged'; INSERT INTO t VALUES (1, '')", "put t 1,")
	}
}

func hostileDefaults(f *fixture) {
	f.exec("SET GLOBAL sql_select_limit = 1, sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH', autocommit = 0, max_allowed_packet = 1048576")
	defer f.exec("SET GLOBAL sql_select_limit = DEFAULT, sql_mode = DEFAULT, autocommit = 1, max_allowed_packet = DEFAULT")
	f.exec("ALTER TABLE t MODIFY b longtext")
	table, third := f.table("t"), strings.Repeat(`x\`, 150000)
	// The server allowed LOAD DATA when the Engine met it, and no longer does.
	f.exec("SET GLOBAL local_infile = 0")
	f.must(f.write(target.Tx.Insert, rows(table, "1", third, "2", third, "3", third)))
	f.shows(table, f.all(table), [][]string{{"1", third}, {"2", third}, {"3", third}})
	f.rejects(f.write(target.Tx.Upsert, rows(table, "1", strings.Repeat(third, 4))), target.BadValue, "")
}

func (p *tap) hasGap(why string) {
	p.Helper()
	if err := p.Reaches(p.ctx, p.sub, p.at); !errors.Is(err, source.ErrGap) {
		p.Errorf("%s: Reaches gave %v", why, err)
	}
	if err := p.follow(); !errors.Is(err, source.ErrGap) || p.events != nil {
		p.Errorf("%s: Follow gave %v and %q", why, err, p.events)
	}
}

// purge leaves only a new file. MariaDB keeps the old one until a checkpoint, which it writes in the background.
func (f *fixture) purge() {
	f.exec("FLUSH BINARY LOGS")
	for files := f.db.Rows(f.T, "SHOW BINARY LOGS"); len(files) > 1; files = f.db.Rows(f.T, "SHOW BINARY LOGS") {
		f.exec("FLUSH ENGINE LOGS; PURGE BINARY LOGS TO '" + files[len(files)-1][0] + "'; DO SLEEP(0.02)")
	}
}

func logGaps(f *fixture) {
	p := f.tap("t")
	restart := func() {
		standing, err := p.Subscribe(f.ctx, p.sub)
		f.must(err)
		p.at = standing.Start
	}
	// The same writes give the same file name, positions and GTIDs again.
	rewrite := f.either("RESET BINARY LOGS AND GTIDS", "RESET MASTER") + "; INSERT INTO t VALUES (1, ''); DELETE FROM t"
	f.exec(rewrite)
	restart()
	f.exec(rewrite)
	p.hasGap("reset")
	f.exec("INSERT INTO t VALUES (2, '')")
	p.hasGap("reset, then more writes")

	restart()
	p.gives("INSERT INTO t VALUES (3, ''); FLUSH BINARY LOGS; INSERT INTO t VALUES (4, '')", "put t 3,", "put t 4,")
	f.purge()
	if f.maria || f.db.Value(f.T, "SELECT @@gtid_mode") == "ON" {
		p.gives("INSERT INTO t VALUES (5, '')", "put t 5,")
		f.exec("INSERT INTO t VALUES (6, '')")
		f.purge()
	}
	p.hasGap("purged")
	p.at.Token = strings.Replace(p.at.Token, `"server":"`, `"server":"9`, 1)
	p.hasGap("another server")
}

// logAheadOfReads holds a commit between the log and the table, by waiting for a replica that is not there.
func logAheadOfReads(f *fixture) {
	prefix := "SET GLOBAL " + f.either("rpl_semi_sync_source_", "rpl_semi_sync_master_")
	if !f.maria && f.db.Rows(f.T, "SHOW VARIABLES LIKE 'rpl_semi_sync_source_enabled'") == nil {
		f.exec("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
	}
	early := f.tap("t")
	late := f.tap("t")
	f.exec("INSERT INTO t VALUES (1, '')", prefix+"timeout = 600000", prefix+"wait_point = AFTER_SYNC", prefix+"enabled = 1")
	done := make(chan error)
	go func() {
		_, err := f.db.SQL.Exec("INSERT INTO t VALUES (2, '')")
		done <- err
	}()
	f.db.Await(f.T, "SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync ACK%'", "1")
	standing, err := late.Subscribe(f.ctx, late.sub)
	late.at = standing.Start
	if err = errors.Join(err, early.follow()); err != nil || !slices.Equal(early.events, []string{"put t 1,"}) {
		f.Errorf("before the commit: %q, %v", early.events, err)
	}
	f.exec(prefix + "enabled = 0")
	f.must(<-done)
	early.gives("DO 1", "put t 2,")
	late.gives("DO 1", "put t 2,")
}

// logAheadOfTheDisk follows while the server shows an end of the log that it does not send yet.
func logAheadOfTheDisk(f *fixture) {
	p := f.tap("t")
	f.exec("SET GLOBAL sync_binlog = 1, binlog_group_commit_sync_delay = 400000")
	done := make(chan error)
	go func() {
		_, err := f.db.SQL.Exec("INSERT INTO t VALUES (1, '')")
		done <- err
	}()
	for horizon, err := uint64(0), error(nil); horizon <= p.at.Offset; f.must(err) {
		horizon, err = p.Horizon(f.ctx)
	}
	p.gives("DO 1", "put t 1,")
	f.exec("SET GLOBAL sync_binlog = 0, binlog_group_commit_sync_delay = 0")
	f.must(<-done)
}

func logDistrusted(f *fixture) {
	f.exec("CREATE VIEW v AS SELECT * FROM t")
	p := f.tap("t", "v")
	check := func(feed int, want source.Verdict, detail string) source.Finding {
		f.Helper()
		findings, err := p.CheckLog(f.ctx, p.sub)
		f.must(err)
		if got := findings[feed]; got.Verdict != want || !strings.Contains(got.Detail, detail) {
			f.Errorf("got %+v, want %s and %q", got, want, detail)
		}
		return findings[feed]
	}
	check(1, source.No, "view")
	f.exec("SET GLOBAL binlog_format = MIXED, binlog_expire_logs_seconds = 259200")
	f.exec(check(0, source.No, "MIXED").Remedy, "SET GLOBAL binlog_row_image = MINIMAL")
	f.exec(check(0, source.Yes, "MINIMAL").Remedy)
	if remedy := check(0, source.Yes, "kept 3 days").Remedy; remedy != "" {
		f.Errorf("still offers %s", remedy)
	}
	// The replica is never started, so it connects to nothing.
	f.exec(f.either("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ", "SET GLOBAL gtid_slave_pos = '7-7-7'; CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = ") +
		strconv.Itoa(f.db.Server.Port))
	f.db.Server.Restart(f.T, "log_slave_updates=0", "skip_slave_start=1", "binlog_ignore_db=other")
	check(0, source.No, "filters")
	if found := check(0, source.No, "replica"); f.maria {
		f.exec(strings.Split(found.Remedy, ";")[0])
		p.pool.close()
	}
	check(0, source.No, "this replica does not log")
	_, err := p.Now(f.ctx)
	f.must(err)
}

func TestClockOfAReplicaThatLags(t *testing.T) {
	primary, replica := testdb.Start(t, "mariadb"), newFixture(t, testdb.Start(t, "mariadb"))
	replica.exec(fmt.Sprintf("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = '%s', MASTER_PASSWORD = '%s', "+
		"MASTER_DELAY = 3600; START SLAVE", primary.Port, testdb.Admin, primary.Password))
	primary.NewDB(t)
	for range 600 {
		asked := time.Now()
		now, err := replica.Now(t.Context())
		if replica.must(err); now.Time.Before(asked.Add(-time.Second)) {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	t.Error("the clock does not fall behind")
}
