//go:build !linux

package batch

// Uncache does nothing, since only Linux takes such advice.
func Uncache(string, *Manifest) {}
