//go:build man

package main

import (
	"log"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// With the tag man, the program only writes its man pages into the folder that it is given. The tag keeps the
// generator out of the binary that is shipped.
func init() {
	root := (&app{}).root()
	root.DisableAutoGenTag = true
	nameValues(root)
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "etlctl " + version(), Manual: "etlctl manual"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// nameValues makes a page say --cycle=DURATION, where the generator would put the default, which is often empty.
func nameValues(c *cobra.Command) {
	c.Flags().VisitAll(func(f *pflag.Flag) {
		name, usage := pflag.UnquoteUsage(f)
		if f.DefValue != "" && f.NoOptDefVal == "" {
			usage += " (default: " + f.DefValue + ")"
		}
		if f.Usage, f.DefValue = usage, strings.ToUpper(name); f.NoOptDefVal != "" {
			f.DefValue = f.NoOptDefVal
		}
	})
	for _, sub := range c.Commands() {
		nameValues(sub)
	}
}
