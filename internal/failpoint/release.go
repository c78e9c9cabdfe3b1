//go:build !failpoint

package failpoint

// Hit does nothing in a release build.
func Hit(Name) {}

// Off is false in a release build.
func Off(Name) bool { return false }
