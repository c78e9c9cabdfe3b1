package flat

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	spelledDate = regexp.MustCompile(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?` +
		`(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(\. |[-/. ])(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(\. |, |[-/. ])(\d{1,4})` +
		`(?:(?:,? |T)(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?)(?:[ \x{202f}]?([ap])m)?(?: ?(z|utc|gmt|[-+]\d\d(?::?\d\d)?))?)?$`)
	months = strings.Fields("january february march april may june july august september october november december")
)

// monthNamed returns 0 for a word that is not the start of an English month's name.
func monthNamed(word string) int {
	return 1 + slices.IndexFunc(months, func(m string) bool { return strings.HasPrefix(m, strings.ToLower(word)) })
}

// respellDate returns a date, with its time if it has one, as ISO 8601 writes it. order is that of a date in figures
// that does not start with its year; told says that a person gave it.
func respellDate(text []byte, order spelling, told bool) ([]byte, bool) {
	m := spelledDate.FindStringSubmatch(string(text))
	if m == nil {
		return nil, false
	}
	d, mo, y, dotted := m[1], m[3], m[5], m[2][0] == '.'
	named := !isDigit(d[0]) || !isDigit(mo[0])
	switch {
	case !named && (m[2] != m[4] || m[2] == " "):
		return nil, false
	case !named && len(d) < 4 && len(y) < 4 && !told && (len(y) != 2 || m[2] != "/" && len(d)+len(mo) != 4):
		return nil, false // 1.2.10 is more likely a version
	case len(d) == 4 && isDigit(d[0]), order == yearFirst && len(y) < 4 && !named:
		y, d = d, y
	case !isDigit(d[0]), !named && order == monthFirst && (told || !dotted):
		d, mo = mo, d
	case !named && order == yearFirst:
		return nil, false
	}
	day, dayErr := strconv.Atoi(d)
	year, yearErr := strconv.Atoi(y)
	month, err := strconv.Atoi(mo)
	if err != nil {
		month = monthNamed(mo)
	}
	if dayErr != nil || yearErr != nil || len(y) != 4 && len(y) != 2 {
		return nil, false
	}
	if len(y) == 2 {
		if !told {
			return nil, true
		}
		year = 1969 + (year+31)%100
	}
	out := fmt.Appendf(nil, "%04d-%02d-%02d", year, month, day)
	if m[6] == "" {
		return out, true
	}
	hour, _ := strconv.Atoi(m[6])
	if m[8] != "" {
		if hour == 0 || hour > 12 {
			return nil, false
		}
		if hour %= 12; m[8][0]|0x20 == 'p' {
			hour += 12
		}
	}
	zone := m[9]
	if zone != "" && zone[0] > '9' {
		zone = "Z"
	}
	return fmt.Appendf(out, " %02d%s%s", hour, strings.Replace(m[7], ",", ".", 1), zone), true
}

// lacksCentury reports whether text is a date but for a year of two digits, which only a person can place.
func lacksCentury(text []byte) bool {
	iso, ok := respellDate(text, dayFirst, false)
	return ok && iso == nil
}
