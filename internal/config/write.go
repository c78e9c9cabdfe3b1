package config

import (
	"maps"
	"slices"

	"etlctl/internal/task"
)

// Written is a setting as a file would give it.
type Written struct {
	*Setting
	// Values has one element unless the setting is a List.
	Values []string
}

// Outer returns the settings that variables and flags gave, in the order of the Registry.
func (c *Config) Outer() []Written {
	var all []Written
	resolved := resolve(c.outer)
	for i := range Registry {
		w := Written{Setting: &Registry[i]}
		for _, a := range c.outer {
			if a.setting == w.Setting {
				w.Values = a.values[len(a.values)-1:]
			}
		}
		if w.Values != nil && w.Shape == List {
			w.Values = w.list(&resolved)
		}
		if len(w.Values) > 0 {
			all = append(all, w)
		}
	}
	return all
}

func listPairs(pairs task.PerColumn) []string {
	var list []string
	for _, column := range slices.Sorted(maps.Keys(pairs)) {
		list = append(list, column+"="+pairs[column])
	}
	return list
}

// Expands reports whether a file would take part of this text for a variable.
func Expands(text string) bool { return variable.MatchString(text) }
