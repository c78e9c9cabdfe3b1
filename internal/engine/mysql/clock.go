package mysql

import (
	"context"
	"time"

	"etlctl/internal/row"
	"etlctl/internal/source"
)

// Now implements source.Clock.
func (e *Engine) Now(ctx context.Context) (source.Moment, error) {
	now, err := e.records(ctx, "SELECT UTC_TIMESTAMP(6) AS now")
	if err != nil {
		return source.Moment{}, err
	}
	lag := 0
	if !e.lagHidden.Load() {
		channels, err := e.replicaStatus(ctx)
		if isDenied(err) {
			e.lagHidden.Store(true)
		} else if err != nil {
			return source.Moment{}, err
		}
		for _, c := range channels {
			lag = max(lag, c.number("seconds_behind_source"), c.number("seconds_behind_master"))
		}
	}
	at := row.Time(row.Parse(row.Instant, []byte(now[0]["now"])).Int)
	return source.Moment{Time: at.Add(-time.Duration(lag) * time.Second)}, nil
}

// replicaStatus has a record for each server that this one replicates from.
func (e *Engine) replicaStatus(ctx context.Context) ([]record, error) {
	if e.pool.server.Load().maria {
		return e.records(ctx, "SHOW ALL REPLICAS STATUS")
	}
	return e.records(ctx, "SHOW REPLICA STATUS")
}
