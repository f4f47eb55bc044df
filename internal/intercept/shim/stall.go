package shim

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/interrupt"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/policy"
)

// stallMilliseconds is how long a verdict may take before the shares are suspected.
const stallMilliseconds = 1000

// watchForStall ends the process if, before stop is called, it hangs on a dead share that only the
// guard needs: one with the caller's home, a policy or a folder of PATH. Asking those shares
// beforehand would cost every rm a call to the server. Whatever it hangs on, Ctrl-C still ends it.
func watchForStall(tool string, args []string) (stop func()) {
	var ending sync.Mutex
	var stopped atomic.Bool
	go func() {
		// A Go timer would start the network poller, which slows a plain rm.
		_, _ = unix.Poll(nil, stallMilliseconds)
		go interrupt.KeepListening()
		if stopped.Load() {
			return
		}
		if err := deadDependency(args); err != nil && ending.TryLock() {
			fmt.Fprintf(os.Stderr, "%s: cannot tell what is protected: %v\n  Nothing was touched. Run it again when the server is back.\n", tool, err)
			os.Exit(1)
		}
	}()
	return sync.OnceFunc(func() {
		stopped.Store(true)
		ending.Lock()
	})
}

// deadDependency returns nil if an operand is on a dead share too, since the real command would then wait.
func deadDependency(args []string) error {
	monitor := mounts.NewMonitor()
	firstDead := func(paths iter.Seq[string]) error {
		for path := range paths {
			if err := monitor.Check(path, true); err != nil {
				return err
			}
		}
		return nil
	}
	state, _ := account.Self().StatePath()
	folders := slices.DeleteFunc(append(filepath.SplitList(os.Getenv("PATH")), state), func(dir string) bool { return !filepath.IsAbs(dir) })
	err := cmp.Or(firstDead(slices.Values(folders)), firstDead(policy.Places(os.Getenv)))
	isDead := func(arg string) bool { return !strings.HasPrefix(arg, "-") && monitor.Check(arg, false) != nil }
	if err == nil || slices.ContainsFunc(args, isDead) {
		return nil
	}
	return err
}
