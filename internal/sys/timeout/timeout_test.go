package timeout_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rmguard/rmguard/internal/sys/timeout"
)

func TestRun(t *testing.T) {
	for name, c := range map[string]struct {
		takes, cancelAt, waited time.Duration
		answered                bool
	}{
		"in time":   {time.Second, time.Hour, time.Second, true},
		"late":      {time.Minute, time.Hour, 3 * time.Second, false},
		"cancelled": {time.Minute, 2 * time.Second, 2 * time.Second, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.cancelAt)
			defer cancel()
			start := time.Now()
			result, answered := timeout.Run(ctx, 3*time.Second, func() bool {
				time.Sleep(c.takes)
				return true
			})
			if waited := time.Since(start); answered != c.answered || result != c.answered || waited != c.waited {
				t.Errorf("%s: got %v, %v after %v", name, result, answered, waited)
			}
			time.Sleep(c.takes) // until the call has ended
		})
	}
}

func TestALateResultIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result := make(chan int)
		call := timeout.Start(func() int { return <-result })
		deadline := time.Now().Add(time.Second)
		if _, answered := call.Wait(t.Context(), deadline); answered || call.Done() {
			t.Error("a call that hangs has answered")
		}
		result <- 7
		synctest.Wait()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if got, answered := call.Wait(ended, deadline); !answered || got != 7 || !call.Done() {
			t.Errorf("got %d, %v", got, answered)
		}
	})
}
