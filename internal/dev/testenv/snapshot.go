package testenv

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// reservedName matches the names of stores, and of removed files that are kept in place.
var reservedName = regexp.MustCompile(`^\.rmguard($|-[0-9]+$|-kept-)`)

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
		case reservedName.MatchString(d.Name()) && d.IsDir():
			return filepath.SkipDir
		case reservedName.MatchString(d.Name()):
			return nil
		}
		tree[strings.TrimPrefix(path, dir+"/")], err = describeFile(path)
		if os.IsPermission(err) {
			return nil
		}
		return err
	}))
	return tree
}

func describeFile(path string) (string, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return "unreadable", err
	}
	st := info.Sys().(*syscall.Stat_t)
	about := fmt.Sprintf("%o %d:%d", st.Mode, st.Uid, st.Gid)
	if target, err := os.Readlink(path); err == nil {
		about += " -> " + target
	} else if info.Mode().IsRegular() {
		content, _ := os.ReadFile(path)
		about += fmt.Sprintf(" %d %.6x", info.ModTime().UnixNano(), sha256.Sum256(content))
	}
	return about, nil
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
