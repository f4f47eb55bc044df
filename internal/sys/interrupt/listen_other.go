//go:build !linux

package interrupt

// KeepListening has work to do only on Linux.
func KeepListening() {}
