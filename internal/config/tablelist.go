package config

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"etlctl/internal/fault"
)

// readTables returns the names in a file, or for - in standard input: one on each line.
func readTables(path string) (names []string, err error) {
	var from io.Reader = os.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("--tables-from: %w", err)
		}
		defer file.Close()
		from = file
	}
	lines := bufio.NewScanner(from)
	for lines.Scan() {
		if name := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\uFEFF")); name != "" && !strings.HasPrefix(name, "#") {
			names = append(names, name)
		}
	}
	if lines.Err() != nil {
		return nil, fault.Fail("give one name on each line", "--tables-from: %w", lines.Err())
	}
	// A pipe that broke must not come to mean all tables.
	if len(names) == 0 {
		return nil, fault.Fail("give one name on each line", "--tables-from gave no table")
	}
	return names, nil
}
