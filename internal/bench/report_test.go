package main

import (
	"io"
	"testing"
	"time"
)

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		result result
		want   string
		fails  bool
	}{
		{timing("", 9*time.Second, 10*time.Second, 1.4, 1), "aim met", false},
		{timing("", 14*time.Second, 10*time.Second, 1.4, 1), "met, aim not met", false},
		{timing("", 15*time.Second, 10*time.Second, 1.4, 1), "NOT MET", true},
		{timing("", 9*time.Second, 10*time.Second, 1, 0), "met", false},
		{timing("", 30*time.Second, 10*time.Second, 0, 1.25), "aim not met", false},
		{result{etlctl: 33, must: 32, aim: 26}, "NOT MET", true},
		{result{failed: true}, "FAILED", true},
	} {
		got, _ := c.result.verdict()
		if err := report(io.Discard, 1, []result{c.result}); got != c.want || (err != nil) != c.fails {
			t.Errorf("%+v: got %q and error %v, want %q", c.result, got, err, c.want)
		}
	}
}
