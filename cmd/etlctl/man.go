//go:build man

package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"
)

// With the tag man, the program only writes its man pages into the folder that it is given. The tag keeps the
// generator out of the binary that is shipped.
func init() {
	root := (&app{}).root()
	root.DisableAutoGenTag = true
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "etlctl " + version(), Manual: "etlctl manual"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}
