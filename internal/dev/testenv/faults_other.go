//go:build !linux

package testenv

import (
	"errors"
	"testing"
)

// NeedFaults skips a test that injects faults.
func NeedFaults(t testing.TB) { t.Skip("injecting faults needs Linux") }

func intercept(func(Call) Fault, func() error) error { return errors.ErrUnsupported }
