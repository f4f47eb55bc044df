package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// parse reads rules, given as the lines under "protect".
func parse(t testing.TB, rules string) *Policy {
	t.Helper()
	p, err := Parse("p.yaml", []byte("version: 1\nprotect:\n"+rules))
	testenv.Must(t, err)
	return p
}

// show lists hits as "relation root", leaving out the built-in rules'.
func show(hits []Hit) string {
	var parts []string
	for _, h := range hits {
		if !h.Rule.Builtin() {
			parts = append(parts, fmt.Sprint(h.Relation, " ", h.Root))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

// tree makes a temporary folder that holds "folder/", "file" and "link -> target" entries,
// where $D is the folder itself.
func tree(t testing.TB, entries ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := dir + "/" + name
		testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if isLink {
			testenv.Must(t, os.Symlink(strings.ReplaceAll(target, "$D", dir), path))
		} else if !strings.HasSuffix(name, "/") {
			testenv.Must(t, os.WriteFile(path, nil, 0o644))
		}
	}
	return dir
}

func environment(pairs ...string) func(string) string {
	return func(key string) string {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == key {
				return pairs[i+1]
			}
		}
		return ""
	}
}
