package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
	"golang.org/x/term"

	"etlctl/internal/run"
	"etlctl/probe"
)

// result is any command's result for one table.
type result interface{ Base() run.Outcome }

// report prints results as JSON or through show, and each trouble as a line on standard error.
func report[R result](a *app, results []R, show func([]R)) {
	a.hideProgress()
	if a.settings.JSON {
		for _, r := range results {
			if status := r.Base().Status; !a.settings.Quiet || status != run.StatusOK && status != run.StatusEqual {
				printJSON(a, r)
			}
		}
	} else if !a.settings.Quiet {
		show(results)
	}
	var outcomes []run.Outcome
	for _, r := range results {
		outcomes = append(outcomes, r.Base())
	}
	a.concludeAll(outcomes)
}

// concludeAll says once what is wrong for many tables alike, with the first one's remedy.
func (a *app) concludeAll(outcomes []run.Outcome) {
	for i, o := range outcomes {
		alike := func(other run.Outcome) bool { return other.Error == o.Error && other.Status == o.Status }
		if slices.IndexFunc(outcomes, alike) < i {
			continue
		}
		if others := len(outcomes) - len(slices.DeleteFunc(slices.Clone(outcomes), alike)) - 1; others > 0 {
			o.Table += fmt.Sprintf(" and %d more", others)
		}
		a.conclude(o)
	}
}

func printJSON[T any](a *app, value T) {
	encoder := json.NewEncoder(a.out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		a.conclude(run.Outcome{Status: run.StatusFailed, Error: "write the results: " + err.Error()})
	}
}

// trouble reports an error that ended the whole run.
func (a *app) trouble(o run.Outcome) {
	a.hideProgress()
	if o.Error = scrub(o.Error); a.settings.JSON {
		printJSON(a, o)
	}
	a.conclude(o)
}

// conclude counts an outcome towards the exit code, and tells of its error.
func (a *app) conclude(o run.Outcome) {
	if a.statuses == nil {
		a.statuses = map[string]bool{}
	}
	if a.statuses[o.Status] = true; o.Error == "" || a.settings.Quiet && o.Status == run.StatusBusy {
		return
	}
	a.logger().Error(strings.Join(strings.Fields(o.Error), " "), "table", o.Table, "remedy", o.Remedy)
}

var credentials = regexp.MustCompile(`(://[^:/@\s]*:)\S*(@)|((?i:password|pwd)=)[^&\s"]+`)

// scrub hides the password of a URL that was given where none belongs, and is quoted back.
func scrub(text string) string { return credentials.ReplaceAllString(text, "$1$3***$2") }

// safe spells out control characters, so that no name or value can drive the terminal.
func safe(text string) string {
	var out strings.Builder
	for _, c := range text {
		if unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(c), "'"))
		} else {
			out.WriteRune(c)
		}
	}
	return out.String()
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// line prints one line of safe text.
func (a *app) line(format string, args ...any) {
	fmt.Fprintln(a.out, safe(strings.TrimRight(fmt.Sprintf(format, args...), " ")))
}

// table prints rows under a header. A heading that starts with > is that of a column aligned to the right.
func (a *app) table(indent string, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	aligns := make([]tw.Align, len(header))
	for i := range header {
		var right bool
		if header[i], right = strings.CutPrefix(header[i], ">"); right {
			aligns[i] = tw.AlignRight
		} else {
			aligns[i] = tw.AlignLeft
		}
	}
	var text strings.Builder
	t := tablewriter.NewTable(&text,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{Borders: tw.BorderNone,
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone}})),
		tablewriter.WithPadding(tw.Padding{Right: "  ", Overwrite: true}),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: aligns}))
	for _, cells := range append([][]string{header}, rows...) {
		for i := range cells {
			cells[i] = safe(cells[i])
		}
		_ = t.Append(cells) // strings into a builder cannot fail
	}
	_ = t.Render()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(a.out, indent+strings.TrimRight(line, " \n"))
	}
}

// steps prints a remedy after a label, with each of its statements on a line of its own.
func (a *app) steps(label, remedy string) {
	lines := probe.Steps(remedy)
	if len(lines) == 1 && len(label)+len(remedy) < 110 {
		a.line("%s %s", label, lines[0])
		return
	}
	a.line("%s", label)
	for _, line := range lines {
		a.showStep(label[:len(label)-len(strings.TrimLeft(label, " "))]+"  ", line)
	}
}

func count[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// counted is a note such as "3 held", or none for zero.
func counted[N int | int64](n N, what string) []string {
	if n == 0 {
		return nil
	}
	return []string{count(n) + " " + what}
}

// span spells seconds as exactly as a person needs them.
func span(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	for _, unit := range []time.Duration{time.Hour, time.Minute, time.Second, 100 * time.Millisecond} {
		if d >= 10*unit {
			return probe.Short(d.Round(unit))
		}
	}
	return probe.Short(d.Round(time.Millisecond))
}
