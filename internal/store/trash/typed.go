package trash

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// AllAround is All for paths as a person typed them, and sets Trees to what they mean. A link
// is followed, unless the trash holds an earlier file or folder of its name.
func (s *Search) AllAround(ctx context.Context, typed []string) ([]*Operation, error) {
	readings := make([][]reading, len(typed))
	for i, path := range typed {
		var err error
		if readings[i], err = s.readingsOf(path); err != nil {
			return nil, fmt.Errorf("cannot find %s: %s", text.Quote(path), text.Cause(err))
		}
		for _, m := range readings[i] {
			s.Trees = append(s.Trees, m.path)
		}
	}
	ops := s.All(ctx)
	s.Trees = nil
	for _, choices := range readings {
		i := slices.IndexFunc(choices, func(m reading) bool {
			return m.link == "" || slices.ContainsFunc(ops, func(op *Operation) bool { return op.tookFrom(m.link) })
		})
		s.Trees = append(s.Trees, choices[i].path)
	}
	return ops, nil
}

// A reading is the physical path that a typed one had if link was no link.
type reading struct{ link, path string }

// readingsOf returns a reading for each link in a path, and last the one that follows them all.
func (s *Search) readingsOf(typed string) (readings []reading, err error) {
	if typed == "" {
		return nil, unix.ENOENT
	}
	names := strings.Split(typed, "/")
	for i, name := range names {
		spelt := strings.Join(names[:i+1], "/")
		if st, err := fsys.Lstat(spelt); err != nil || !st.IsLink() || slices.Contains(names[i:], "..") {
			continue
		}
		dir, _ := fsys.Split(spelt)
		if dir, err = store.Physical(s.Caller, dir); err != nil {
			return nil, err
		}
		link := fsys.Join(dir, name)
		readings = append(readings, reading{link, filepath.Join(link, filepath.Join(names[i+1:]...))})
	}
	followed, err := store.Physical(s.Caller, typed)
	if err != nil && len(readings) > 0 {
		followed, err = readings[len(readings)-1].path, nil // the link leads nowhere
	}
	return append(readings, reading{path: followed}), err
}
