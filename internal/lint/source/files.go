package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text"
)

// Discover returns the files beneath a folder that hold shell code, sorted, and an
// error for whatever could not be read. Links to files count; links to folders do not.
func Discover(ctx context.Context, folder string) ([]string, error) {
	var (
		mu       sync.Mutex
		files    []string
		failures []error
	)
	record := func(path string, err error) {
		mu.Lock()
		defer mu.Unlock()
		path = strings.TrimPrefix(path, "./")
		if err != nil {
			failures = append(failures, Unreadable(path, err))
		} else {
			files = append(files, path)
		}
	}
	type dir = walk.Dir[struct{}]
	err := walk.Walk(ctx, []string{folder}, walk.Visitor[struct{}]{
		NamesOnly: true,
		Enter: func(d *dir) bool {
			return d.Parent == nil || !reserved.IsName(d.Name) && !slices.Contains([]string{".git", ".hg", ".svn"}, d.Name)
		},
		Entries: func(d *dir, entries []walk.Entry) {
			for _, entry := range entries {
				path := fsys.Join(d.Path(), entry.Name)
				if wanted, err := holdsShellCode(path, entry.Stat); wanted || err != nil {
					record(path, err)
				}
			}
		},
		Error: func(d *dir, name string, err error) {
			record(strings.TrimSuffix(fsys.Join(d.Path(), name), "/"), err)
		},
	})
	slices.Sort(files)
	return files, errors.Join(append(failures, err)...)
}

func holdsShellCode(path string, st fsys.Stat) (bool, error) {
	if st.IsLink() {
		st, _ = fsys.Follow(path)
	}
	if !st.IsRegular() {
		return false, nil
	}
	start, err := read(path, 256)
	return err == nil && startsAsShellCode(FullName(path), shellsyntax.Decode(start)), err
}

// FullName returns a path with the folders above it, which may tell what it holds.
func FullName(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// Read returns a file's bytes. Of one that is too large, it returns just enough to show that.
func Read(path string) ([]byte, error) { return read(path, shellsyntax.MaxSize+1) }

func read(path string, most int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, most))
}

// Unreadable words the failure to read a path.
func Unreadable(path string, err error) error {
	return fmt.Errorf("cannot read %s: %s", text.Quote(path), text.Cause(err))
}
