// Package stack makes the main goroutine's stack large at start-up, when imported.
//
// Growing a stack later, deep in a library's set-up or in the YAML parser, pages in
// the tables of every function on it, which costs a plain rm several percent. The
// package imports nothing, so it is set up before those libraries are.
package stack

func init() { grow(0) }

//go:noinline
func grow(i int) byte {
	var room [14 << 10]byte
	return room[i]
}
