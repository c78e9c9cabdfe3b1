package config

import (
	"time"

	"etlctl/internal/task"
)

// Comparison is the settings that only diff has.
type Comparison struct {
	Tolerances  task.PerColumn
	Settle      time.Duration
	TargetWhere string
}

const toleranceWord = `(trim|case|nfc|empty-as-null|(\d{1,20}(\.\d{1,40})?|\.\d{1,40})([eE]-?\d{1,2})?|[1-9]\d{0,4}(us|ms|s|m|h))`

var diffSettings = []Setting{
	define(Comparing, "tolerance", "", "differences that do not count: `COLUMN=HOW`, with a number, a duration, trim, case, nfc and empty-as-null joined by +",
		pairs(func(s *Settings) *task.PerColumn { return &s.Comparison.Tolerances }, toleranceWord+`(\+`+toleranceWord+`)*`,
			"a number such as 0.01, a duration such as 1ms, trim, case, nfc or empty-as-null, joined by +")),
	define(Comparing, "settle", "", "`duration` that a difference must last (default: 1s for a synced table, and 5s once rows are seen to change)",
		duration(func(s *Settings) *time.Duration { return &s.Comparison.Settle })),
	define(Comparing, "target-where", "", "SQL `condition` for the target's rows (default: that of --where)",
		text(func(s *Settings) *string { return &s.Comparison.TargetWhere })),
}
