package torturetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"etlctl/internal/testdb"
)

// The target's watched has triggers, so epochs are merged into it; its bare is replaced by rename.
var tables = []string{"watched", "bare"}

const (
	// A row's number modulo owners names the one writer that writes it, so its counter rises in commit order. Owner 0
	// is the scripted faults.
	owners = 4
	// Half of the writes go to a few hot rows, which invite races. The others are seldom written twice, so a lost
	// write stays lost.
	rowsEach, hotRows = 400, 4

	longAgo = "'2020-01-01 00:00:00'"
)

// key spells a row's number. Text keys sort differently in each collation, and MySQL takes both cases for one key.
func (r *round) key(number int, upper bool) string {
	if !r.textKey {
		return fmt.Sprint(number - 500)
	}
	text := fmt.Sprintf("'%sk%d'", []string{"a", "B", "é", "_", "Z", "ö-", "10 "}[number%7], number)
	if upper {
		return strings.Replace(text, "k", "K", 1)
	}
	return text
}

func (r *round) now() string {
	return map[testdb.Family]string{testdb.Postgres: "now()", testdb.MySQL: "now(6)",
		testdb.SQLite: "strftime('%Y-%m-%d %H:%M:%f', 'now')"}[r.Source.Server.Family]
}

func (r *round) keyType() string {
	if r.textKey {
		return "varchar(20)"
	}
	return "integer"
}

func (r *round) createTables() {
	stamp := "datetime(6)"
	if r.Source.Server.Family == testdb.Postgres {
		stamp = "timestamptz"
	}
	var values []string
	for number := range owners * rowsEach * 3 / 4 {
		values = append(values, fmt.Sprintf("(%s, 1, 'first', %s)", r.key(number, false), longAgo))
	}
	for _, table := range tables {
		r.Source.Exec(r.T,
			fmt.Sprintf("CREATE TABLE %s (id %s NOT NULL PRIMARY KEY, w bigint NOT NULL, v varchar(200), updated_at %s NOT NULL)", table, r.keyType(), stamp),
			fmt.Sprintf("CREATE INDEX %s_updated ON %[1]s (updated_at)", table), "INSERT INTO "+table+" VALUES "+strings.Join(values, ","))
	}
	r.counter.Store(1)
}

// touch writes a row of each table that no writer has.
func (r *round) touch() {
	for _, table := range tables {
		r.Source.Exec(r.T, fmt.Sprintf("UPDATE %s SET w = %d, updated_at = %s WHERE id = %s", table, r.counter.Add(1), r.now(), r.key(0, false)))
	}
}

// statement returns a random write of one of the owner's rows. It may meet no row, or a key that is taken.
func (r *round) statement(random *rand.Rand, owner int) string {
	pick := func() int { return random.IntN([]int{hotRows, rowsEach}[random.IntN(2)])*owners + owner }
	table, number, w := tables[random.IntN(len(tables))], pick(), r.counter.Add(1)
	where := fmt.Sprintf(" WHERE id IN (%s, %s)", r.key(number, false), r.key(number, true))
	set := fmt.Sprintf("UPDATE %s SET w = %d, v = '%s', updated_at = ", table, w, strings.Repeat("ü", random.IntN(100)))
	switch dice := random.IntN(20); {
	case dice < 6:
		return fmt.Sprintf("INSERT INTO %s VALUES (%s, %d, NULL, %s)", table, r.key(number, false), w, r.now())
	case dice < 8:
		return "DELETE FROM " + table + where
	case dice < 9:
		return set + r.now() + ", id = " + r.key(pick(), false) + where
	case dice < 10:
		return set + r.now() + ", id = " + r.key(number, random.IntN(2) == 0) + where
	case dice < 12:
		return set + longAgo + where
	}
	return set + r.now() + where
}

// write runs transactions until the context ends. Errors are part of the game: deadlocks, taken keys, a server down.
func (r *round) write(ctx context.Context, random *rand.Rand, owner int) {
	for ; ctx.Err() == nil; time.Sleep(time.Duration(random.IntN(15)) * time.Millisecond) {
		tx, err := r.Source.SQL.Begin()
		if err != nil {
			continue
		}
		statements := 1 + random.IntN(3)
		for i := 0; i < statements && err == nil; i++ {
			_, err = tx.Exec(r.statement(random, owner))
		}
		// SQLite has one writer at a time, so a long transaction would only stop the others.
		dice := random.IntN(40)
		if dice == 0 && err == nil && r.Source.Server.Family != testdb.SQLite {
			time.Sleep(time.Duration(100+random.IntN(700)) * time.Millisecond)
			r.count("source transactions held open", 1)
		}
		if err != nil || dice == 1 {
			_ = tx.Rollback() // a lost connection has done so
		} else if tx.Commit() == nil {
			r.count("source statements committed", statements)
		}
	}
}
