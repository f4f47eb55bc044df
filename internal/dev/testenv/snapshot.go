package testenv

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
)

// Snapshot describes everything beneath dir except stores, by relative path: mode
// and owner, and for what is not a directory its time and content.
func Snapshot(t testing.TB, dir string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	Must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil && d != nil && os.IsPermission(err), path == dir:
			return nil
		case err != nil:
			return err
		case reserved.IsName(d.Name()) && d.IsDir():
			return filepath.SkipDir
		case reserved.IsName(d.Name()):
			return nil
		}
		st, err := fsys.Lstat(path)
		about := fmt.Sprintf("%o %d:%d", st.Mode, st.UID, st.GID)
		if st.IsLink() {
			target, _ := os.Readlink(path)
			about += " -> " + target
		} else if st.IsRegular() {
			content, _ := os.ReadFile(path)
			about += fmt.Sprintf(" %d %.6x", st.Mtime.UnixNano(), sha256.Sum256(content))
		}
		tree[strings.TrimPrefix(path, dir+"/")] = about
		if os.IsPermission(err) {
			return nil
		}
		return err
	}))
	return tree
}

// Diff lists the differences between two snapshots. It is empty if there are none.
func Diff(want, got map[string]string) string {
	both := maps.Clone(want)
	maps.Copy(both, got)
	var b strings.Builder
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if want[path] != got[path] {
			fmt.Fprintf(&b, "%q: want %q, got %q\n", path, want[path], got[path])
		}
	}
	return b.String()
}

// WantTree fails the test unless dir matches an earlier snapshot.
func WantTree(t testing.TB, dir string, want map[string]string) {
	t.Helper()
	if diff := Diff(want, Snapshot(t, dir)); diff != "" {
		t.Fatalf("%s differs:\n%s", dir, diff)
	}
}
