// Package interrupt lets a command stop between two steps when it is told to, and
// then end as the signal would have ended it.
package interrupt

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/rmguard/rmguard/internal/sys/mounts"
)

const (
	// ExitCode is that of an interrupted command.
	ExitCode = 130
	// grace is how long an interrupted command winds up before it is suspected of hanging.
	grace = 2 * time.Second
)

// ctrlC holds a SIGINT that has come since the first call of Context.
var ctrlC chan os.Signal

// Context returns a context that ends on the signals that would end the process. If the
// command then hangs on a dead share, the process ends anyway; name starts that message.
func Context(name string) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed pipe becomes a write error
	signals := slices.DeleteFunc([]os.Signal{syscall.SIGINT, syscall.SIGHUP}, signal.Ignored)
	if ctrlC == nil && slices.Contains(signals, os.Interrupt) {
		ctrlC = make(chan os.Signal, 1)
		signal.Notify(ctrlC, syscall.SIGINT)
	}
	ctx, stop := signal.NotifyContext(context.Background(), append(signals, syscall.SIGTERM)...)
	stopWatching := context.AfterFunc(ctx, func() {
		for range time.Tick(grace) {
			if err := mounts.NewMonitor().AnyDead(); err != nil {
				fmt.Fprintf(os.Stderr, "%s: interrupted, and %v\n", name, err)
				Exit(ExitCode)
			}
		}
	})
	return ctx, func() {
		stopWatching()
		stop()
	}
}

// Exit ends the process with code, or by SIGINT if one came. A shell stops a
// script or a loop only for a command that the signal has killed.
func Exit(code int) {
	if ctrlC != nil {
		signal.Stop(ctrlC) // this waits for a signal that is on its way
		if len(ctrlC) > 0 {
			signal.Reset(syscall.SIGINT)
			_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
			time.Sleep(time.Second) // another thread may be the one to receive it
		}
	}
	os.Exit(code)
}
