package run

import (
	"slices"
	"sync"

	"etlctl/internal/pace"
)

// Progress is how far a run has come.
type Progress struct {
	mu     sync.Mutex
	tables []*tracked
}

type tracked struct {
	name     string
	meter    *pace.Meter
	doing    string
	expected int64
	done     bool
}

// Sight is a run's progress at one moment.
type Sight struct {
	Tables, Done int
	// Rows have been read, of about Expected.
	Rows, Expected int64
	// Doing names a table that is being worked on, and the work.
	Doing string
}

// Look returns the progress so far.
func (p *Progress) Look() (s Sight) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range slices.Backward(p.tables) {
		rows := t.meter.Rows.Load()
		s.Tables, s.Rows, s.Expected = s.Tables+1, s.Rows+rows, s.Expected+rows
		if t.done {
			s.Done++
			continue
		}
		if s.Expected += max(0, t.expected-rows); t.doing != "" {
			s.Doing = t.name + ": " + t.doing
		}
	}
	return s
}

// tracker reports on one table.
type tracker struct {
	*tracked
	of *Progress
}

func (p *Progress) track(name string, meter *pace.Meter) tracker {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &tracked{name: name, meter: meter}
	p.tables = append(p.tables, t)
	return tracker{t, p}
}

// begin says what is being done now, and about how many more rows that reads.
func (t tracker) begin(doing string, rows int64) {
	t.of.mu.Lock()
	defer t.of.mu.Unlock()
	t.doing, t.expected, t.done = doing, t.meter.Rows.Load()+rows, false
}

func (t tracker) end() {
	t.of.mu.Lock()
	defer t.of.mu.Unlock()
	t.done = true
}
