package cli

import (
	"os"

	"github.com/rmguard/rmguard/policy"
)

// loadPolicy reads every source, as rm and mv do.
func loadPolicy() (*policy.Policy, error) { return policy.Load(os.Getenv) }

// loadPolicyWithoutOwn reads every source but the caller's own file.
func loadPolicyWithoutOwn() (*policy.Policy, error) {
	return policy.Load(func(name string) string {
		if name == "XDG_CONFIG_HOME" {
			return os.DevNull
		}
		return os.Getenv(name)
	})
}
