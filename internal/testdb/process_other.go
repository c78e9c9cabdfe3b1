//go:build !linux

package testdb

import "syscall"

// dieWithParent needs Linux: elsewhere a killed test leaves its servers running.
func dieWithParent(*syscall.SysProcAttr, syscall.Signal) {}
