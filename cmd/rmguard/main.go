// The runtime would read the cgroup's processor limit, and name its mappings, on every rm.
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Command rmguard is a guard for rm and mv in shared production trees. Called by
// the name rm or mv it stands in for that command.
package main

import (
	"os"
	"path/filepath"

	"github.com/rmguard/rmguard/internal/cli"
	"github.com/rmguard/rmguard/internal/intercept/shim"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	_ "github.com/rmguard/rmguard/internal/sys/stack" // grows the stack before the libraries start
)

func main() {
	args := os.Args
	if len(args) > 1 && !isTool(filepath.Base(args[0])) && isTool(args[1]) {
		args = args[1:]
	}
	if name := filepath.Base(args[0]); isTool(name) {
		interrupt.Exit(shim.Run(name, args[1:]))
	}
	interrupt.Exit(cli.Run(args[1:]))
}

func isTool(name string) bool { return name == "rm" || name == "mv" }
