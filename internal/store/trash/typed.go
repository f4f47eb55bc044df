package trash

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// AllNear is All for paths as a person typed them, and sets Trees to what they mean. A link
// is followed, unless the trash holds an earlier file or folder of its name.
func (s *Search) AllNear(ctx context.Context, typed []string) ([]*Operation, error) {
	meanings := make([][]meaning, len(typed))
	for i, path := range typed {
		var err error
		if meanings[i], err = meaningsOf(path); err != nil {
			return nil, fmt.Errorf("cannot find %s: %s", text.Quote(path), text.Cause(err))
		}
		for _, m := range meanings[i] {
			s.Trees = append(s.Trees, m.path)
		}
	}
	ops := s.All(ctx)
	s.Trees = nil
	for _, choices := range meanings {
		i := slices.IndexFunc(choices, func(m meaning) bool {
			return m.link == "" || slices.ContainsFunc(ops, func(op *Operation) bool { return op.tookFrom(m.link) })
		})
		s.Trees = append(s.Trees, choices[i].path)
	}
	return ops, nil
}

// A meaning is the physical path that a typed one had if link was no link.
type meaning struct{ link, path string }

// meaningsOf returns a meaning for each link in a path, and last the one that follows them all.
func meaningsOf(typed string) (meanings []meaning, err error) {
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
		if dir, err = Physical(dir); err != nil {
			return nil, err
		}
		link := fsys.Join(dir, name)
		meanings = append(meanings, meaning{link, filepath.Join(link, filepath.Join(names[i+1:]...))})
	}
	followed, err := Physical(typed)
	if err != nil && len(meanings) > 0 {
		followed, err = meanings[len(meanings)-1].path, nil // the link leads nowhere
	}
	return append(meanings, meaning{path: followed}), err
}
