package reconcile

import (
	"encoding/binary"
	"errors"

	"etlctl/internal/row"
)

// appendCells appends row r exactly: each cell is its kind's byte and then nothing for NULL, a signed varint, or a
// length and bytes.
func appendCells(dst []byte, rows *row.Chunk, r int) []byte {
	for col := range rows.Width() {
		dst = appendCell(dst, rows.At(r, col))
	}
	return dst
}

func appendCell(dst []byte, v row.Value) []byte {
	switch dst = append(dst, byte(v.Kind)); {
	case v.Kind.HasBytes():
		return append(binary.AppendUvarint(dst, uint64(len(v.Bytes))), v.Bytes...)
	case v.IsNull():
		return dst
	}
	return binary.AppendVarint(dst, v.Int)
}

var errBadCells = errors.New("a row is malformed")

// parseCells appends the values that appendCells wrote. They share its memory.
func parseCells(dst row.Tuple, cells []byte) (row.Tuple, error) {
	for len(cells) > 0 {
		v, n := row.Value{Kind: row.Kind(cells[0])}, 0
		switch cells = cells[1:]; {
		case v.Kind >= row.Mixed:
			return nil, errBadCells
		case v.Kind.HasBytes():
			size, head := binary.Uvarint(cells)
			if head <= 0 || size > uint64(len(cells)-head) {
				return nil, errBadCells
			}
			n = head + int(size)
			v.Bytes = cells[head:n:n]
		case !v.IsNull():
			if v.Int, n = binary.Varint(cells); n <= 0 {
				return nil, errBadCells
			}
		}
		dst, cells = append(dst, v), cells[n:]
	}
	return dst, nil
}
