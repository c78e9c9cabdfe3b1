package file

import (
	"math/big"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"etlctl/internal/row"
)

// parquetColumn is a top-level field's type, and how its values are read; value is nil for a nested one.
type parquetColumn struct {
	row.Type
	value func(parquet.Value) row.Value
}

func word(t row.Type, of func(parquet.Value) int64) parquetColumn {
	return parquetColumn{t, func(v parquet.Value) row.Value { return row.Value{Kind: t.Kind, Int: of(v)} }}
}

func blob(k row.Kind) parquetColumn {
	return parquetColumn{row.Type{Kind: k}, func(v parquet.Value) row.Value { return row.Value{Kind: k, Bytes: v.ByteArray()} }}
}

func integer(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func columnOf(field parquet.Field) parquetColumn {
	if !field.Leaf() || field.Repeated() {
		return parquetColumn{Type: row.Type{Kind: row.JSON}}
	}
	return leafOf(field)
}

func leafOf(field parquet.Field) parquetColumn {
	physical := field.Type().Kind()
	var logical format.LogicalTypeValue
	if l := field.Type().LogicalType(); l != nil {
		logical = l.Value
	}
	switch l := logical.(type) {
	case *format.StringType, *format.EnumType, *format.NullType:
		return blob(row.Text)
	case *format.JsonType:
		return blob(row.JSON)
	case *format.UUIDType:
		return blob(row.UUID)
	case *format.DateType:
		return word(row.Type{Kind: row.Date}, func(v parquet.Value) int64 { return integer(v) - row.UnixDays })
	case *format.DecimalType:
		return decimalColumn(int(l.Precision), int(l.Scale))
	case *format.TimeType:
		return timeColumn(row.Duration, func(v parquet.Value) time.Time { return sinceUnix(integer(v), l.Unit) })
	case *format.TimestampType:
		kind := map[bool]row.Kind{false: row.Timestamp, true: row.Instant}[l.IsAdjustedToUTC]
		return timeColumn(kind, func(v parquet.Value) time.Time { return sinceUnix(integer(v), l.Unit) })
	case *format.IntType:
		if !l.IsSigned && physical == parquet.Int32 {
			return word(row.Type{Kind: row.Int, Bits: 64}, func(v parquet.Value) int64 { return int64(v.Uint32()) })
		} else if !l.IsSigned {
			return word(row.Type{Kind: row.Uint, Bits: 64}, integer)
		}
	}
	return physicalColumn(physical)
}

func physicalColumn(physical parquet.Kind) parquetColumn {
	const unixJulianDay = 2440588
	switch physical {
	case parquet.Boolean:
		return word(row.Type{Kind: row.Bool}, func(v parquet.Value) int64 { return int64(v.Byte()) })
	case parquet.Int32:
		return word(row.Type{Kind: row.Int, Bits: 32}, integer)
	case parquet.Int64:
		return word(row.Type{Kind: row.Int, Bits: 64}, integer)
	case parquet.Float:
		return word(row.Type{Kind: row.Float, Bits: 32}, func(v parquet.Value) int64 { return row.FloatValue(float64(v.Float())).Int })
	case parquet.Double:
		return word(row.Type{Kind: row.Float, Bits: 64}, func(v parquet.Value) int64 { return row.FloatValue(v.Double()).Int })
	case parquet.Int96:
		return timeColumn(row.Timestamp, func(v parquet.Value) time.Time {
			parts := v.Int96()
			return time.Unix((int64(parts[2])-unixJulianDay)*86400, int64(parts[1])<<32|int64(parts[0]))
		})
	}
	return blob(row.Bytes)
}

func sinceUnix(n int64, unit format.TimeUnit) time.Time {
	perSecond := int64(time.Second / unit.Value.Duration())
	return time.Unix(n/perSecond, n%perSecond*int64(unit.Value.Duration()))
}

// timeColumn gives a time that has nanoseconds as odd text, since no target could keep it.
func timeColumn(k row.Kind, of func(parquet.Value) time.Time) parquetColumn {
	layout := map[row.Kind]string{row.Duration: "15:04:05.999999999", row.Timestamp: "2006-01-02 15:04:05.999999999", row.Instant: time.RFC3339Nano}[k]
	return parquetColumn{row.Type{Kind: k, Scale: 6, TimeOfDay: k == row.Duration}, func(v parquet.Value) row.Value {
		t := of(v).UTC()
		switch {
		case t.Nanosecond()%1000 != 0 || t.Year() > 200_000 || t.Year() < -100_000:
			return row.TextValue(t.Format(layout))
		case k == row.Duration:
			return row.Value{Kind: k, Int: t.UnixMicro()}
		}
		return row.Value{Kind: k, Int: row.Micros(t)}
	}}
}

func decimalColumn(precision, scale int) parquetColumn {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(min(scale, 1000))), nil)
	return parquetColumn{row.Type{Kind: row.Decimal, Precision: precision, Scale: scale}, func(v parquet.Value) row.Value {
		unscaled := new(big.Int)
		if k := v.Kind(); k == parquet.Int32 || k == parquet.Int64 {
			unscaled.SetInt64(integer(v))
		} else if b := v.ByteArray(); unscaled.SetBytes(b).BitLen() == 8*len(b) && len(b) > 0 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		return row.Value{Kind: row.Decimal, Bytes: []byte(new(big.Rat).SetFrac(unscaled, unit).FloatString(scale))}
	}}
}
