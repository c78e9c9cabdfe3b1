package main

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"text/tabwriter"
	"time"
)

// A result is one line of the report.
type result struct {
	name     string
	against  string  // the baseline, or what was measured where there is none
	unit     string  // of etlctl and baseline
	etlctl   float64 // what etlctl took
	baseline float64 // zero where the limits are absolute, in unit
	must     float64 // upper limits on etlctl/baseline; zero means none
	aim      float64
	failed   bool
}

func timing(against string, etlctl, baseline time.Duration, must, aim float64) result {
	return result{against: against, unit: "s", etlctl: etlctl.Seconds(), baseline: baseline.Seconds(), must: must, aim: aim}
}

func (r result) figure() float64 {
	if r.baseline == 0 {
		return r.etlctl
	}
	return r.etlctl / r.baseline
}

// verdict also reports whether the result is acceptable, which a missed aim is.
func (r result) verdict() (string, bool) {
	switch {
	case r.failed:
		return "FAILED", false
	case r.must > 0 && r.figure() > r.must:
		return "NOT MET", false
	case r.aim == 0:
		return "met", true
	case r.figure() <= r.aim:
		return "aim met", true
	case r.must == 0:
		return "aim not met", true
	}
	return "met, aim not met", true
}

func report(out io.Writer, rows int, results []result) error {
	fmt.Fprintf(out, "\n%d rows, %d cores. Ratios are etlctl's time over the baseline's: lower is better.\n\n", rows, runtime.NumCPU())
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "CASE\tAGAINST\tETLCTL\tBASELINE\tRATIO\tMUST\tAIM\tRESULT")
	bad := 0
	for _, r := range results {
		amount, limit, ratio := "%.1f "+r.unit, "%.0f "+r.unit, 0.0
		if r.baseline > 0 {
			amount, limit, ratio = "%.3f "+r.unit, "%.2fx", r.figure()
		}
		verdict, ok := r.verdict()
		if !ok {
			bad++
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.name, r.against, cell(amount, r.etlctl), cell(amount, r.baseline),
			cell("%.2fx", ratio), cell(limit, r.must), cell(limit, r.aim), verdict)
	}
	err := w.Flush()
	if bad > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d lines failed or missed a limit", bad, len(results)))
	}
	return err
}

func cell(format string, value float64) string {
	if value == 0 {
		return "-"
	}
	return fmt.Sprintf(format, value)
}
