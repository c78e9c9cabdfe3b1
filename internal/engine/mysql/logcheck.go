package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"etlctl/internal/engine/mysql/binlog"
	"etlctl/internal/fault"
	"etlctl/internal/source"
)

// shortfalls gathers the reasons why something is not to be had, and their remedies.
type shortfalls struct{ details, remedies []string }

func (s *shortfalls) add(detail, remedy string) {
	if s.details = append(s.details, detail); remedy != "" {
		s.remedies = append(s.remedies, remedy)
	}
}

func (s *shortfalls) finding() source.Finding {
	return source.Finding{Verdict: source.No, Detail: strings.Join(s.details, "; "), Remedy: strings.Join(s.remedies, " ")}
}

// persist returns the statement that sets a global variable, for good where the server can do that.
func (s *server) persist(assignment string) string {
	if s.maria {
		return "SET GLOBAL " + assignment + "; /* and in my.cnf */"
	}
	return "SET PERSIST " + assignment + ";"
}

func restartWith(setting string) string { return "/* put " + setting + " in my.cnf, and restart */" }

// CheckLog implements source.Log.
func (e *Engine) CheckLog(ctx context.Context, sub source.Subscription) ([]source.Finding, error) {
	variables, lacking, err := e.checkServerLog(ctx)
	if err != nil {
		return nil, err
	}
	names := make([]source.Name, len(sub.Feeds))
	for i, fd := range sub.Feeds {
		names[i] = fd.Table.Name
	}
	storage, err := e.storage(ctx, names)
	if err != nil {
		return nil, err
	}
	findings := make([]source.Finding, len(names))
	for i, fd := range sub.Feeds {
		own := shortfalls{slices.Clone(lacking.details), slices.Clone(lacking.remedies)}
		found := source.Finding{Verdict: source.Yes, Detail: "row binlog, " + retention(variables)}
		e.checkFeed(fd, storage[names[i]], &own)
		if image := variables["binlog_row_image"]; !strings.HasPrefix(image, "FULL") {
			found.Detail += "; binlog_row_image is " + image + ", so changed rows are read again"
			found.Remedy = e.pool.server.Load().persist("binlog_row_image = 'FULL'")
			if key, ok := fd.Table.UniqueIndex(fd.Columns.Pick(fd.Key).Names()); len(fd.Key) > 0 && (!ok || !key.Primary) {
				own.add("binlog_row_image "+image+" leaves out a key that is not the primary one", found.Remedy)
			}
		}
		if findings[i] = found; own.details != nil {
			findings[i] = own.finding()
		}
	}
	return findings, nil
}

func (e *Engine) storage(ctx context.Context, names []source.Name) (map[source.Name][]record, error) {
	return e.tableRows(ctx, names, "table_type, engine FROM information_schema.tables WHERE {}")
}

func (e *Engine) checkFeed(fd source.Feed, storage []record, lacking *shortfalls) {
	switch {
	case storage == nil:
		lacking.add("the table does not exist", "")
	case fd.Table.View:
		lacking.add("a view has no events of its own", "")
	case fd.Table.Unreadable != nil:
		lacking.add("the account cannot see all columns", e.pool.grant("SELECT", e.pool.qualified(fd.Table.Name)))
	case storage[0]["table_type"] == "SYSTEM VERSIONED":
		lacking.add("the log of a system-versioned table mixes rows with their history", "")
	case !slices.Contains([]string{"InnoDB", "MyISAM", "Aria", "ROCKSDB"}, storage[0]["engine"]):
		lacking.add("the rows of a "+storage[0]["engine"]+" table can change without events", "")
	case len(fd.Key) == 0:
		lacking.add("the table has no key", "")
	}
}

func retention(variables record) string {
	const hour, day = 3600, 86400
	switch seconds := variables.number("binlog_expire_logs_seconds"); {
	case seconds == 0 || variables["binlog_expire_logs_auto_purge"] == "OFF":
		return "kept until purged"
	case seconds >= 2*day:
		return fmt.Sprintf("kept %d days", seconds/day)
	case seconds >= 2*hour:
		return fmt.Sprintf("kept %d hours", seconds/hour)
	default:
		return fmt.Sprintf("kept only %d seconds", seconds)
	}
}

func (e *Engine) checkServerLog(ctx context.Context) (variables record, lacking shortfalls, err error) {
	shown, err := e.records(ctx, showVariables("log_bin", "binlog_format", "binlog_row_image", "binlog_expire_logs_seconds",
		"binlog_expire_logs_auto_purge", "log_slave_updates", "log_replica_updates", "binlog_order_commits", "gtid_mode",
		"gtid_slave_pos", "wsrep_on"))
	if err != nil {
		return nil, lacking, err
	}
	s, variables := e.pool.server.Load(), byVariable(shown)
	if variables["log_bin"] != "ON" {
		lacking.add("the binary log is off", restartWith("log_bin"))
	}
	if format := variables["binlog_format"]; format != "ROW" {
		lacking.add("binlog_format is "+format, s.persist("binlog_format = 'ROW'"))
	}
	if variables["binlog_order_commits"] == "OFF" && variables["gtid_mode"] != "ON" {
		lacking.add("commits are not in the order of the log", s.persist("binlog_order_commits = ON"))
	}
	if variables["log_slave_updates"] != "ON" && variables["log_replica_updates"] != "ON" {
		if err := e.checkNoReplica(ctx, variables, &lacking); err != nil {
			return nil, lacking, err
		}
	}
	h, err := e.logEnd(ctx)
	if err == nil {
		if h.status["binlog_do_db"]+h.status["binlog_ignore_db"] != "" {
			lacking.add("binlog filters can leave out DDL", "/* take binlog_do_db and binlog_ignore_db out of my.cnf, and restart */")
		}
		var stream *binlog.Stream
		if stream, err = e.openLog(ctx, h.file, h.end.Position()); err == nil {
			stream.Close()
		}
	}
	switch {
	case isDenied(err):
		lacking.add("the account may not read the binary log", e.pool.grant(logPrivileges, "*.*"))
	case err == nil, variables["log_bin"] != "ON" && errors.Is(err, source.ErrGap):
	case ctx.Err() != nil, fault.ClassOf(err) == fault.Transient:
		return nil, lacking, err
	default:
		lacking.add("the server does not send its binary log: "+err.Error(), "")
	}
	return variables, lacking, nil
}

// checkNoReplica is for a server that does not log what it replicates.
func (e *Engine) checkNoReplica(ctx context.Context, variables record, lacking *shortfalls) error {
	channels, err := e.replicaStatus(ctx)
	switch {
	case len(channels) > 0, variables["wsrep_on"] == "ON":
		setting := "log_replica_updates"
		if e.pool.server.Load().maria {
			setting = "log_slave_updates"
		}
		lacking.add("this replica does not log what it replicates", restartWith(setting))
	case !isDenied(err):
		return err
	case variables["gtid_slave_pos"] != "":
		// MariaDB keeps this position on every replica, and shows it to all.
		lacking.add("this may be a replica that does not log what it replicates", e.pool.grant("SLAVE MONITOR", "*.*"))
	}
	return nil
}
