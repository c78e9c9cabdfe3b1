package sqlite

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"etlctl/internal/row"
	"etlctl/internal/target"
)

// Rehearse implements target.Rehearser.
func (e *Engine) Rehearse(_ context.Context, print func(string), write func(target.RowTx) error) error {
	return e.Script(scriptDialect{dialect{quote: "`"}}, "", print, write)
}

// scriptDialect does without etlctl's own functions, and without those of recent releases.
type scriptDialect struct{ dialect }

func (scriptDialect) AppendLiteral(dst []byte, c *row.Column, v row.Value) []byte {
	switch v = codecOf(&c.Type).stored(v); {
	case v.Kind == row.Float && !v.IsFinite():
		return fmt.Appendf(dst, "%.0fe999", math.Copysign(9, v.Float()))
	case v.Kind == row.Float:
		return strconv.AppendFloat(dst, v.Float(), 'e', -1, 64)
	case v.Kind == row.Text && (bytes.ContainsAny(v.Bytes, "\x00\r") || !utf8.Valid(v.Bytes)):
		return fmt.Appendf(dst, "CAST(x'%x' AS TEXT)", v.Bytes)
	}
	return appendStored(dst, v)
}
