package flat

import (
	"regexp"
	"strings"

	"etlctl/internal/row"
)

// sqlTypes is tried in order.
var sqlTypes = []struct {
	name *regexp.Regexp
	row.Type
}{
	{regexp.MustCompile(`\[\]$`), row.Type{Kind: row.Text}},
	{regexp.MustCompile(`^bool(ean)?$`), row.Type{Kind: row.Bool}},
	{regexp.MustCompile(`^bigint\b.*unsigned`), row.Type{Kind: row.Uint}},
	{regexp.MustCompile(`^((tiny|small|medium|big)?int[248]?|integer)\b`), row.Type{Kind: row.Int}},
	{regexp.MustCompile(`^(numeric|decimal)\b`), row.Type{Kind: row.Decimal}},
	{regexp.MustCompile(`^(real|float4)$`), row.Type{Kind: row.Float, Bits: 32}},
	{regexp.MustCompile(`^(double|float8?)\b`), row.Type{Kind: row.Float}},
	{regexp.MustCompile(`^date$`), row.Type{Kind: row.Date}},
	{regexp.MustCompile(`^timestamp(tz\b|.* with time zone)`), row.Type{Kind: row.Instant}},
	{regexp.MustCompile(`^(timestamp|datetime)\b`), row.Type{Kind: row.Timestamp}},
	{regexp.MustCompile(`^(time(\(\d\))?( without time zone)?|interval)$`), row.Type{Kind: row.Duration}},
	{regexp.MustCompile(`^uuid$`), row.Type{Kind: row.UUID}},
	{regexp.MustCompile(`^jsonb?$`), row.Type{Kind: row.JSON}},
	{regexp.MustCompile(`^(bytea|(tiny|medium|long)?blob|(var)?binary)\b`), row.Type{Kind: row.Bytes}},
}

// declaredType returns how to read the values of an SQL type. Any that is not known takes text, for the target to parse.
func declaredType(sql string) row.Type {
	for _, t := range sqlTypes {
		if t.name.MatchString(strings.ToLower(strings.TrimSpace(sql))) {
			return t.Type
		}
	}
	return row.Type{Kind: row.Text}
}
