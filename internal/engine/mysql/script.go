package mysql

import (
	"context"
	"encoding/hex"

	"etlctl/internal/row"
	"etlctl/internal/target"
)

// Rehearse implements target.Rehearser.
func (e *Engine) Rehearse(_ context.Context, print func(string), write func(target.RowTx) error) error {
	return e.Script(scriptDialect{}, valuesSQL, print, write)
}

// scriptDialect writes bytes in hexadecimal, which a text file keeps.
type scriptDialect struct{ dialect }

func (d scriptDialect) AppendLiteral(dst []byte, c *row.Column, v row.Value) []byte {
	if v.Kind == row.Bytes {
		return append(hex.AppendEncode(append(dst, "x'"...), v.Bytes), '\'')
	}
	return d.dialect.AppendLiteral(dst, c, v)
}
