package postgres

import (
	"context"

	"etlctl/internal/target"
)

// Rehearse implements target.Rehearser.
func (e *Engine) Rehearse(_ context.Context, print func(string), write func(target.RowTx) error) error {
	return e.Script(dialect{}, "SET client_encoding = 'UTF8'", print, write)
}
