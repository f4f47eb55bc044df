package policyfile

import (
	"testing"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

func TestARelativeFolderInTheEnvironmentDoesNotPlaceTheOwnPolicy(t *testing.T) {
	for _, c := range []struct{ config, home, want string }{
		{"/config", "/home/a", "/config"},
		{"config", "/home/a", "/home/a/.config"},
		{"", "a", fsys.Join(account.Self().User().Home, ".config")},
		{"", "", fsys.Join(account.Self().User().Home, ".config")},
	} {
		t.Setenv("XDG_CONFIG_HOME", c.config)
		t.Setenv("HOME", c.home)
		if got, want := userFile(), c.want+"/rmguard/policy.yaml"; got != want {
			t.Errorf("XDG_CONFIG_HOME=%q HOME=%q: got %s, want %s", c.config, c.home, got, want)
		}
	}
}
