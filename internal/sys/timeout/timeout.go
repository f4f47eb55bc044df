// Package timeout bounds the wait for a call that a dead share can hang.
//
// Such a call cannot be cancelled. It runs on a goroutine of its own and is left behind if it is
// late, so it must hand over all that it finds through its result.
package timeout

import (
	"context"
	"time"

	"github.com/rmguard/rmguard/internal/sys/credentials"
)

// A Call is a function that is running, or has returned.
type Call[T any] struct {
	done   chan struct{}
	result T
}

// Start begins call, with the rights of the calling goroutine.
func Start[T any](call func() T) *Call[T] {
	c := &Call[T]{done: make(chan struct{})}
	go credentials.Inherit(func() {
		c.result = call()
		close(c.done)
	})()
	return c
}

// Done reports whether the call has returned.
func (c *Call[T]) Done() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Wait returns the call's result, or false if the deadline passes or ctx ends first.
// A result that is there already is returned however late it is asked for.
func (c *Call[T]) Wait(ctx context.Context, deadline time.Time) (result T, answered bool) {
	if !c.Done() {
		select {
		case <-c.done:
		case <-ctx.Done():
		case <-time.After(time.Until(deadline)):
		}
	}
	if !c.Done() {
		return result, false
	}
	return c.result, true
}

// Run starts call and waits for it for as long as limit.
func Run[T any](ctx context.Context, limit time.Duration, call func() T) (result T, answered bool) {
	return Start(call).Wait(ctx, time.Now().Add(limit))
}
