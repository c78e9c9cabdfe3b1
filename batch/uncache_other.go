//go:build !linux

package batch

import "os"

// uncache does nothing, since only Linux takes such advice.
func uncache(*os.File) {}
