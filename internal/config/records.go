package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"etlctl/internal/source"
	"etlctl/internal/task"
)

var fileSettings = []Setting{
	define(Records, "drop", "", "`kind` of a table's files: whole (the default; together they are the table), newest or delta",
		word(func(s *Settings) *source.DropKind { return &s.Choices.Format.Drop }, source.Whole, source.Newest, source.Delta)),
	define(Records, "format", "", "`format` of the files: csv, tsv, json, jsonl or parquet (default: by name, else by content)",
		word(func(s *Settings) *string { return &s.Choices.Format.Syntax }, "", "csv", "tsv", "json", "jsonl", "parquet")),
	define(Records, "encoding", "", "`name` of the files' encoding, such as windows-1252 (default: UTF-8)", text(func(s *Settings) *string { return &s.Choices.Format.Encoding })),
	define(Records, "delimiter", "", "`character` between fields, or tab (default: found out)", delimiter(func(s *Settings) *string { return &s.Choices.Format.Delimiter })),
	define(Records, "quote", "", "`quoting` of fields: double (the default) or none", word(func(s *Settings) *string { return &s.Choices.Format.Quote }, "", "double", "none")),
	define(Records, "header-line", "", "`number` of the header's line (default: found out)", number(func(s *Settings) *int64 { return &s.Choices.Format.HeaderLine }, 0, 1000)),
	define(Records, "footer", "", "`text` that starts the line after the last row, or none", text(func(s *Settings) *string { return &s.Choices.Format.Footer })),
	define(Records, "empty", "", "`rule` for empty fields: unquoted (the default; only those without quotes are NULL), null or text",
		word(func(s *Settings) *string { return &s.Choices.Format.Empty }, "", "unquoted", "null", "text")),
	define(Records, "null", "", "`texts` that stand for NULL, such as NA", columns(func(s *Settings) *[]string { return &s.Choices.Format.Nulls })),
	define(Records, "date-order", "", "`order` of dates such as 03/04/2026: dmy, mdy or ymd", word(func(s *Settings) *string { return &s.Choices.Format.DateOrder }, "", "dmy", "mdy", "ymd")),
	define(Records, "decimal", "", "decimal `mark` of numbers such as 1,234: point or comma", word(func(s *Settings) *string { return &s.Choices.Format.Decimal }, "", "point", "comma")),
	define(Records, "records", "", "`path` to the list of records in JSON, such as data.items", text(func(s *Settings) *string { return &s.Choices.Format.Records })),
	define(Records, "field", "", "a nested JSON field as a column: `COLUMN=PATH`", fields(func(s *Settings) *map[string]string { return &s.Choices.Format.Fields })),
	define(Records, "done-marker", "", "`name` of the file that says a drop is complete, such as _SUCCESS, or an ending such as .done", text(func(s *Settings) *string { return &s.Checks.Marker })),
	define(Records, "assume-complete", "", "take every file for complete, as when it is renamed into place", boolean(func(s *Settings) *bool { return &s.Checks.Complete })),
	define(Records, "min-age", "1s", "`duration` for which a file must be left alone before it is read", duration(func(s *Settings) *time.Duration { return &s.Checks.MinAge })),
	define(Records, "max-age", "", "fail if the newest file is older than this `duration`", duration(func(s *Settings) *time.Duration { return &s.Checks.MaxAge })),
}

var apiSettings = []Setting{
	define(Records, "header", "", "HTTP header as `'NAME: VALUE'`, in which ${VAR} is filled in; repeatable", headers(func(s *Settings) *[]string { return &s.API.Headers })),
	define(Records, "paging", "", "`style` of paging: link (the default), cursor, key, offset, page or none",
		word(func(s *Settings) *string { return &s.Choices.Format.Pages.Paging }, "link", "cursor", "key", "offset", "page", "none")),
	define(Records, "next", "", "`path` in a page to the next page's token or link", text(func(s *Settings) *string { return &s.Choices.Format.Pages.Next })),
	define(Records, "has-more", "", "`path` in a page to whether more pages follow", text(func(s *Settings) *string { return &s.Choices.Format.Pages.More })),
	define(Records, "total", "", "`path` in a page to the number of all records", text(func(s *Settings) *string { return &s.Choices.Format.Pages.Total })),
	define(Records, "page-param", "", "`name` of the parameter for the token, last key, offset or page number", text(func(s *Settings) *string { return &s.Choices.Format.Pages.PageParam })),
	define(Records, "size-param", "", "`name` of the parameter for the page size (default: limit)", text(func(s *Settings) *string { return &s.Choices.Format.Pages.SizeParam })),
	define(Records, "page-size", "", "`number` of records to ask for in a page (default: the server's)", number(func(s *Settings) *int64 { return &s.Choices.Format.Pages.PageSize }, 1, 1e6)),
	define(Records, "since-param", "", "`name` of the parameter that asks for records whose --cursor has reached a value", text(func(s *Settings) *string { return &s.API.SinceParam })),
	define(Records, "record-url", "", "`URL` of one record, with its key in braces, to confirm deletes", text(func(s *Settings) *string { return &s.API.RecordURL })),
	define(Records, "max-requests-per-second", "", "`number` of HTTP requests each second (default: one at a time, with no pause)",
		number(func(s *Settings) *int64 { return &s.API.RequestsPerSecond }, 0, 1e6)),
	define(Records, "max-reply-bytes", "32MB", "`size` of the largest HTTP reply", size(func(s *Settings) *int64 { return &s.API.MaxReplyBytes })),
	define(Records, "request-timeout", "1m", "`duration` after which an HTTP request is tried again", duration(func(s *Settings) *time.Duration { return &s.API.RequestTimeout })),
}

func delimiter(field func(*Settings) *string) value {
	return single(field, func(text string, _ assignment) (string, error) {
		if text == "tab" || text == `\t` {
			return "\t", nil
		}
		if len(text) > 1 || strings.ContainsAny(text, "\"\r\n") {
			return "", fmt.Errorf("%q is not one ASCII character other than a quote, or tab", text)
		}
		return text, nil
	})
}

// fields takes a path by itself for a column of that name, with _ for each dot.
func fields(field func(*Settings) *map[string]string) value {
	all := pairs(func(s *Settings) *task.PerColumn { return (*task.PerColumn)(field(s)) }, `.+`, "a path")
	return value{List, func(s *Settings, a assignment) error {
		a.values, a.listed = a.items(), true
		for i, path := range a.values {
			if !strings.Contains(path, "=") {
				a.values[i] = strings.ReplaceAll(path, ".", "_") + "=" + path
			}
		}
		return all.set(s, a)
	}, all.list}
}

var headerLine = regexp.MustCompile(`^([\w.-]+)[:=][ \t]*([^\x00-\x08\x0a-\x1f\x7f]*)$`)

// headers never quotes a value in an error.
func headers(field func(*Settings) *[]string) value {
	return value{List, func(s *Settings, a assignment) error {
		all := slices.Clone(*field(s))
		for _, line := range a.values {
			if a.folder == "" { // the file has filled in its own
				var unset string
				if line, unset = expand(line); unset != "" {
					return fmt.Errorf("%s is not set", unset)
				}
			}
			m := headerLine.FindStringSubmatch(strings.TrimSpace(line))
			if m == nil {
				return errors.New("a header is not one line of the form NAME: VALUE")
			}
			all = append(all, m[1]+": "+m[2])
		}
		*field(s) = all
		return nil
	}, func(s *Settings) []string { return *field(s) }}
}
