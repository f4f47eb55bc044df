package policy

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// loadIn is Load with dir/etc in place of /etc/rmguard, and dir/home as HOME.
func loadIn(dir string, env ...string) (*Policy, error) {
	p := newPolicy(environment(append(env, "HOME", dir+"/home")...))
	p.homes.account = func() string { return "/real/home" }
	return p.load(p.findSources(dir + "/etc"))
}

func TestSourcesAddUp(t *testing.T) {
	files := []string{"etc/policy.yaml", "etc/policy.d/a.yaml", "etc/policy.d/b.yaml", "named", "home/.config/rmguard/policy.yaml"}
	dir := tree(t, append(files, "etc/policy.d/.a.yaml", "etc/policy.d/a.yaml~", "xdg/")...)
	var paths, names []string
	for i, file := range files {
		paths = append(paths, dir+"/"+file)
		content := fmt.Sprintf("version: 1\nprotect: ~/%d\nbackups: {name: b, of: /a, snapshots: /s}", i)
		testenv.Must(t, os.WriteFile(paths[i], []byte(content), 0o644))
	}
	p, err := loadIn(dir, "RMGUARD_POLICY", dir+"/named")
	testenv.Must(t, err)
	for _, b := range p.Backups() {
		names = append(names, b.Name)
	}
	if !slices.Equal(p.Sources(), paths) || strings.Join(names, " ") != "b b-2 b-3 b-4 b-5" {
		t.Errorf("sources = %q, backups = %q", p.Sources(), names)
	}
	if show(p.Hits("/real/home/0")) == "" || show(p.Hits(dir+"/home/0")) == "" {
		t.Error("the machine's ~ must mean both HOME and the account's home")
	}
	p, err = loadIn(dir, "RMGUARD_POLICY", paths[0], "XDG_CONFIG_HOME", dir+"/xdg")
	testenv.Must(t, err)
	if !slices.Equal(p.Sources(), paths[:3]) {
		t.Errorf("a file named twice was read twice, or XDG_CONFIG_HOME was ignored: %q", p.Sources())
	}
}

func TestUnusableSourceIsAnError(t *testing.T) {
	for entry, want := range map[string]string{
		"etc/policy.yaml -> nowhere":       "etc/policy.yaml:1:1: cannot read the policy: No such file",
		"etc/policy.d/a.yaml/":             "a.yaml:1:1: cannot read the policy: Is a directory",
		"etc/policy.d/a.yaml -> /dev/zero": "not a regular file",
		"home/.config/rmguard/policy.yaml": "policy.yaml:1:1: the file is empty",
	} {
		if _, err := loadIn(tree(t, entry)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "rmguard policy") {
			t.Errorf("%s: got %v, want %q and the way out", entry, err, want)
		}
	}
	dir := tree(t, "home")
	testenv.Must(t, unix.Mkfifo(dir+"/pipe", 0o600))
	for _, named := range []string{"/missing", "/pipe"} {
		if _, err := loadIn(dir, "RMGUARD_POLICY", dir+named); err == nil || !strings.Contains(err.Error(), "unset that variable") {
			t.Errorf("RMGUARD_POLICY=%s: %v", named, err)
		}
	}
	if p, err := loadIn(dir); err != nil || len(p.Sources()) > 0 {
		t.Errorf("with no source and a HOME that is a file: %v", err)
	}
}
