package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"etlctl/internal/run"
)

// bar draws a run's progress on a terminal until it is stopped. The nil bar draws nothing.
type bar struct {
	stop    func()
	stopped chan struct{}
}

// erase is what a line of the log starts with, to take the bar's place.
func (b *bar) erase() string {
	if b == nil {
		return ""
	}
	return "\r\x1b[K"
}

func (a *app) showProgress(p *run.Progress) {
	if a.settings.Quiet || a.settings.LogFormat == "json" || !isTerminal(os.Stderr) {
		return
	}
	stop := make(chan struct{})
	a.bar = &bar{stop: sync.OnceFunc(func() { close(stop) }), stopped: make(chan struct{})}
	go func() {
		defer close(a.bar.stopped)
		drawn := progressbar.NewOptions64(1, progressbar.OptionSetWriter(a.errOut), progressbar.OptionSetWidth(20),
			progressbar.OptionUseANSICodes(true), progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(true))
		for tick := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-stop:
				fmt.Fprint(a.errOut, a.bar.erase())
				return
			case <-tick:
			}
			if s := p.Look(); s.Tables > 0 {
				// A bar that reaches its end stays there, and more rows may yet be expected.
				drawn.ChangeMax64(s.Expected + 1)
				_ = drawn.Set64(s.Rows) // a terminal that is gone is no reason to stop
				drawn.Describe(fmt.Sprintf("%d/%d %-24.24s %11s rows", s.Done, s.Tables, safe(s.Doing), count(s.Rows)))
			}
		}
	}()
}

func (a *app) hideProgress() {
	if a.bar != nil {
		a.bar.stop()
		<-a.bar.stopped
	}
}
