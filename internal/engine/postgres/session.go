package postgres

import (
	"context"
	"errors"
	"strings"

	"etlctl/internal/row"
	"etlctl/internal/source"
)

// session is a transaction that writes. It begins with its first statement, in the same round trip.
type session struct{ *conn }

// opening returns the statements that must precede the next one.
func (s *session) opening() []string {
	if s.pg.TxStatus() == 'I' {
		return s.beginWrite()
	}
	return nil
}

func (s *session) opened(sql string) string { return strings.Join(append(s.opening(), sql), ";\n") }

func (s *session) Query(ctx context.Context, sql string, columns row.Columns, emit source.Emit) error {
	return s.query(ctx, s.opening(), sql, false, columns, emit)
}

func (s *session) Exec(ctx context.Context, sql string) (int64, error) {
	results, err := s.pg.Exec(ctx, s.opened(sql)).ReadAll()
	if err := s.writeFailure(ctx, sql, err); err != nil {
		return 0, err
	}
	return results[len(results)-1].CommandTag.RowsAffected(), nil
}

func (s *session) Commit(ctx context.Context) error {
	results, err := s.exec(ctx, "COMMIT")
	if err == nil && results[0].CommandTag.String() != "COMMIT" {
		return errors.New("the transaction was rolled back after an earlier error")
	}
	return err
}

func (s *session) Close() {
	if s.conn != nil {
		s.release()
		s.conn = nil
	}
}
