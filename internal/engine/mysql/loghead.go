package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"etlctl/internal/engine/mysql/binlog"
	"etlctl/internal/pace"
	"etlctl/internal/source"
)

// head is the end of the log, and how much of the log direct reads see. The server writes a transaction to the log
// before it commits it, and may wait for a replica in between.
type head struct {
	file string
	end  binlog.Offset
	// status is the row of SHOW BINARY LOG STATUS.
	status record
	// identity is the server's. gtids are some or all of those before end, and "" where not every transaction has one.
	identity, gtids string
	// clock is the server's time, as of the client's time taken.
	clock, taken time.Time

	// On MariaDB, reads see all that is before committed. On MySQL they see gtids or, without these, all but the last
	// pending transactions.
	committed binlog.Offset
	byGTID    bool
	pending   int
}

func (e *Engine) logEnd(ctx context.Context) (h head, err error) {
	s, err := e.pool.meet(ctx)
	if err != nil {
		return h, err
	}
	show := "SHOW BINARY LOG STATUS"
	if s.maria || s.version < 80200 {
		show = "SHOW MASTER STATUS"
	}
	status, err := e.records(ctx, show)
	if err != nil {
		return h, err
	}
	if len(status) == 0 {
		return h, fmt.Errorf("%w: the binary log is off", source.ErrGap)
	}
	h.status, h.file = status[0], status[0]["file"]
	h.end, err = binlog.At(h.file, uint64(h.status.number("position")))
	return h, err
}

// Horizon implements source.Log.
func (e *Engine) Horizon(ctx context.Context) (uint64, error) {
	h, err := e.logEnd(ctx)
	return uint64(h.end), err
}

func (e *Engine) head(ctx context.Context) (head, error) {
	s, err := e.pool.meet(ctx)
	if err != nil {
		return head{}, err
	}
	query := "SELECT @@server_uuid AS identity, IF(@@gtid_mode = 'ON', @@global.gtid_executed, '') AS gtids, @@gtid_mode AS mode"
	if s.maria {
		query = "SELECT @@global.server_id AS identity, @@gtid_binlog_pos AS gtids"
	}
	before, err := e.records(ctx, query+", CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS SIGNED) AS micros")
	if err != nil {
		return head{}, err
	}
	taken := time.Now()
	h, err := e.logEnd(ctx)
	if err != nil {
		return h, err
	}
	h.identity, h.gtids = before[0]["identity"], strings.ReplaceAll(before[0]["gtids"], "\n", "")
	h.clock, h.taken, h.byGTID = time.UnixMicro(int64(before[0].number("micros"))), taken, before[0]["mode"] == "ON"
	return h, nil
}

// visibleHead is head, with what reads see filled in.
func (e *Engine) visibleHead(ctx context.Context) (head, error) {
	h, err := e.head(ctx)
	if err != nil {
		return h, err
	}
	if e.pool.server.Load().maria {
		status, err := e.status(ctx, "Binlog_snapshot_file", "Binlog_snapshot_position")
		if err != nil {
			return h, err
		}
		h.committed, err = binlog.At(status["binlog_snapshot_file"], uint64(status.number("binlog_snapshot_position")))
		return h, err
	}
	if !h.byGTID {
		_, err = soon(ctx, func() (bool, error) {
			const anonymous = "ongoing_anonymous_transaction_count"
			status, err := e.status(ctx, anonymous)
			if count := status.number(anonymous); h.pending == 0 || count < h.pending {
				h.pending = count
			}
			return h.pending == 0, err
		})
	}
	return h, err
}

// status returns status variables by their lower-case names.
func (e *Engine) status(ctx context.Context, names ...string) (record, error) {
	records, err := e.records(ctx, "SHOW STATUS WHERE Variable_name IN ("+literals(names)+")")
	return byVariable(records), err
}

// soon asks until the answer is true, for about as long as a slow commit takes.
func soon(ctx context.Context, ask func() (bool, error)) (bool, error) {
	for pause := time.Millisecond; ; pause *= 2 {
		if yes, err := ask(); yes || err != nil || pause > 100*time.Millisecond {
			return yes, err
		}
		if err := pace.Sleep(ctx, pause); err != nil {
			return false, err
		}
	}
}

// settled reports whether reads see all of the log up to h.end, now or after a moment.
func (e *Engine) settled(ctx context.Context, h head) (bool, error) {
	if !h.byGTID {
		return h.pending == 0 && (h.committed == 0 || h.committed >= h.end), nil
	}
	// A thread owns a GTID, shown as number#thread, from the write to the log until the commit.
	var awaited []string
	return soon(ctx, func() (bool, error) {
		answer, err := e.records(ctx, "SELECT @@global.gtid_owned AS owned")
		if err != nil {
			return false, err
		}
		owned := strings.FieldsFunc(answer[0]["owned"], func(r rune) bool { return r == ':' || r == ',' })
		awaited = slices.DeleteFunc(owned, func(o string) bool {
			return !strings.Contains(o, "#") || awaited != nil && !slices.Contains(awaited, o)
		})
		return len(awaited) == 0, nil
	})
}
