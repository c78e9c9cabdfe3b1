package sqlite

import (
	"fmt"
	"math"
	"sync"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"etlctl/internal/row"
)

// SQL functions that etlctl's own statements can call.
const (
	// realFunction makes a float from its bits, since SQLite does not promise to read every decimal spelling exactly.
	realFunction = "etlctl_real"
	// rankFunction is rank, of a kind's number and a stored value.
	rankFunction = "etlctl_rank"
)

// connections finds a conn by its handle.
var connections sync.Map

// address returns a top-level function as the translated C code calls one.
func address[F any](f F) uintptr { return *(*uintptr)(unsafe.Pointer(&f)) }

func (c *conn) installCallbacks() int32 {
	connections.Store(c.db, c)
	lib.Xsqlite3_progress_handler(c.tls, c.db, 10000, address(cancelled), c.db)
	define := func(name string, arguments int32, body func(*libc.TLS, uintptr, int32, uintptr)) int32 {
		const flags = lib.SQLITE_UTF8 | lib.SQLITE_DETERMINISTIC | lib.SQLITE_DIRECTONLY
		return lib.Xsqlite3_create_function(c.tls, c.db, c.cString(name), arguments, flags, 0, address(body), 0, 0)
	}
	return max(define(realFunction, 1, callReal), define(rankFunction, 2, callRank))
}

func cancelled(_ *libc.TLS, db uintptr) int32 {
	c, _ := connections.Load(db)
	return libc.Bool32(c.(*conn).ctx.Err() != nil)
}

func argument(tls *libc.TLS, arguments, i uintptr) row.Value {
	return valueAt(tls, libc.AtomicLoadPUintptr(arguments+i*unsafe.Sizeof(i)))
}

func callReal(tls *libc.TLS, result uintptr, _ int32, arguments uintptr) {
	lib.Xsqlite3_result_double(tls, result, math.Float64frombits(uint64(argument(tls, arguments, 0).Int)))
}

func callRank(tls *libc.TLS, result uintptr, _ int32, arguments uintptr) {
	const copyIt = ^uintptr(0) // SQLITE_TRANSIENT
	kind := row.Kind(min(uint64(argument(tls, arguments, 0).Int), uint64(row.Mixed)))
	v := rank(kind, argument(tls, arguments, 1))
	size := len(v.Bytes)
	p := tls.Alloc(size + 1)
	defer tls.Free(size + 1)
	copy(libc.GoBytes(p, size), v.Bytes)
	switch v.Kind {
	case row.Int:
		lib.Xsqlite3_result_int64(tls, result, v.Int)
	case row.Float:
		lib.Xsqlite3_result_double(tls, result, v.Float())
	case row.Text:
		lib.Xsqlite3_result_text(tls, result, p, int32(size), copyIt)
	case row.Bytes:
		lib.Xsqlite3_result_blob(tls, result, p, int32(size), copyIt)
	}
}

// asTextSQL spells the floats of a column as etlctl does, which unlike SQLite's way never drops a digit.
func asTextSQL(column string) string {
	return fmt.Sprintf("iif(typeof(%s) = 'real', %s(%d, %[1]s), %[1]s)", column, rankFunction, row.Text)
}
