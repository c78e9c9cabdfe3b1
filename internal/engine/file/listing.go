package file

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Syntaxes.
const (
	csvSyntax     = "csv"
	tsvSyntax     = "tsv"
	jsonSyntax    = "json"
	parquetSyntax = "parquet"
)

// syntaxes are by extension. "" leaves it to the content.
var syntaxes = map[string]string{".csv": csvSyntax, ".tsv": tsvSyntax, ".tab": tsvSyntax, ".txt": "",
	".json": jsonSyntax, ".jsonl": jsonSyntax, ".ndjson": jsonSyntax, ".parquet": parquetSyntax}

func dataExtensions() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(syntaxes)), func(extension string) bool { return syntaxes[extension] == "" })
}

var (
	compressedName = regexp.MustCompile(`(?i)\.(gz|gzip|zst|zstd)$`)
	// besideData matches what writers and editors keep beside their files.
	besideData = regexp.MustCompile(`(?i)^[._~]|(~|\.(tmp|temp|part|partial|filepart|crdownload|swp|lock|crc|done|ok|ready|md5|sha1|sha256))$`)
	numbering  = regexp.MustCompile(`(?i)(^|^part|[-_. ])\d.*$`)
	numberRun  = regexp.MustCompile(`\d+|\D+`)
)

func extension(path string) string {
	return strings.ToLower(filepath.Ext(compressedName.ReplaceAllString(path, "")))
}

// stem is a file's name without its extensions.
func stem(path string) string {
	name := compressedName.ReplaceAllString(filepath.Base(path), "")
	return cmp.Or(strings.TrimSuffix(name, filepath.Ext(name)), name)
}

// tableOf names the table of a file among others: its name up to any number or date, or else its folder's.
func tableOf(path string) string {
	if name := numbering.ReplaceAllString(stem(path), ""); name != "" && !strings.EqualFold(name, "part") {
		return name
	}
	folder, _ := filepath.Abs(filepath.Dir(path)) // the file was found, so there is a working folder
	return filepath.Base(folder)
}

// compareNames puts delta-9 before delta-10.
func compareNames(a, b string) int {
	return cmp.Or(slices.CompareFunc(numberRun.FindAllString(a, -1), numberRun.FindAllString(b, -1), func(x, y string) int {
		if x[0]-'0' > 9 || y[0]-'0' > 9 {
			return strings.Compare(x, y)
		}
		x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
		return cmp.Or(len(x)-len(y), strings.Compare(x, y))
	}), strings.Compare(a, b))
}

// paths lists the data files, in order.
func (e *Engine) paths() (paths []string, err error) {
	info, err := os.Stat(e.path)
	switch {
	case err == nil && !info.IsDir():
		return []string{e.path}, nil
	case err == nil:
		var entries []os.DirEntry
		entries, err = os.ReadDir(e.path)
		for _, entry := range entries {
			if syntaxes[extension(entry.Name())] != "" {
				paths = append(paths, filepath.Join(e.path, entry.Name()))
			}
		}
	case strings.ContainsAny(e.path, "*?["):
		paths, err = filepath.Glob(e.path)
	}
	if err != nil {
		return nil, unreadable(err)
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return besideData.MatchString(filepath.Base(path)) || err == nil && !info.Mode().IsRegular()
	})
	slices.SortFunc(paths, compareNames)
	return paths, nil
}

// label is what a file is known by from run to run: its path below the folder that the source's path fixes.
func (e *Engine) label(path string) string {
	if wild := strings.IndexAny(e.path, "*?["); wild >= 0 {
		if below, err := filepath.Rel(filepath.Dir(e.path[:wild]+"x"), path); err == nil {
			return below
		}
	}
	return filepath.Base(path)
}
