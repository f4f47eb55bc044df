package trash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// ErrNotFound means that no store in reach holds the operation.
var ErrNotFound = errors.New("no such operation in the trash")

// A Search says where to look for operations. Root finds everyone's, and others those whose files they could see.
type Search struct {
	store.Scope
	// OwnOnly leaves out colleagues' operations, unless the caller is root.
	OwnOnly bool
	// Since, unless it is zero, allows the search to leave out the operations before it.
	Since time.Time
	// Job, unless it is empty, allows the search to leave out the operations of other jobs.
	Job string
	// DueBy, unless it is zero, allows the search to leave out those that are kept for longer. If it
	// does, NextDue is about when the first of them is due.
	DueBy, NextDue time.Time
	// LastUnreadable is about when the latest operation ran that was found and could not be read, if any was.
	LastUnreadable time.Time

	stores       []string // those that were last searched
	closedOwners []uint32
	owners       map[string]*ownerListing
	// unreadStores holds those in which something of the caller's could not be read.
	unreadStores []string
	// emptyBins holds a part with no id for each bin in which no operation was found.
	emptyBins []*part
	// hasRecord tells, for each id that Latest has met, whether its record can be read. metDamagedBin is set if a bin's cannot.
	hasRecord     map[string]bool
	metDamagedBin bool
	invoker       *account.User
	logHistory    *history
	movedFolders  map[string]string // where folders with hidden files have turned up
	listings      map[string]map[uint64]string
}

// All returns the operations in reach, oldest first, including copies and those with nothing left to undo.
func (s *Search) All(ctx context.Context) []*Operation {
	ops := slices.Collect(s.NewestFirst(ctx))
	slices.SortStableFunc(ops, func(a, b *Operation) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return ops
}

// NewestFirst yields what All returns, from the other end. It reads no further than it is asked to.
func (s *Search) NewestFirst(ctx context.Context) iter.Seq[*Operation] {
	return func(yield func(*Operation) bool) {
		for parts := range s.groups(ctx, s.isWanted) {
			found, problems := s.assemble(parts, false)
			s.Problems = append(s.Problems, problems...)
			if len(problems) > 0 && len(found) == 0 && s.LastUnreadable.IsZero() {
				s.LastUnreadable = idTime(parts[0].id).Add(time.Second)
			}
			for _, op := range found {
				if !yield(op) {
					return
				}
			}
		}
	}
}

func (s *Search) isWanted(owner *part) bool { return !s.OwnOnly || !owner.isColleagues() }

// ClosedOwners returns the accounts that have operations in the stores last searched which the caller may not see.
func (s *Search) ClosedOwners() []uint32 { return slices.Sorted(slices.Values(s.closedOwners)) }

func (s *Search) noteClosed(uid uint32) {
	if !slices.Contains(s.closedOwners, uid) {
		s.closedOwners = append(s.closedOwners, uid)
	}
}

// Holding returns the latest operation that holds a folder above path, or nil.
func (s *Search) Holding(ctx context.Context, path string) *Operation {
	for op := range s.NewestFirst(ctx) {
		if !op.Copy && slices.ContainsFunc(op.Items, func(it *Item) bool { return it.Holds() && fsys.Within(path, string(it.Path)) }) {
			return op
		}
	}
	return nil
}

// MatchesID reports whether typed is id, or its last part.
func MatchesID(typed, id string) bool {
	isLastPart := len(typed) >= 4 && strings.HasSuffix(id, "-"+typed)
	return id != "" && (typed == id || isLastPart)
}

// ByID returns the operation that id names. If the original is not in reach, that is a Copy.
func (s *Search) ByID(ctx context.Context, id string) (*Operation, error) {
	matches := s.groupsNamed(ctx, id)
	if len(matches) > 1 {
		describe := func(p *part) string { return p.id + " in " + text.Quote(p.path()) }
		return nil, fmt.Errorf("%s could be %s or %s", text.Quote(id), describe(matches[0][0]), describe(matches[1][0]))
	}
	var ops []*Operation
	var problems []error
	if len(matches) == 1 {
		ops, problems = s.assemble(matches[0], true)
	}
	complete := len(ops) > 0 && !ops[0].Copy && len(ops[0].Missing) == 0
	switch {
	case !complete && !s.Deep:
		s.Deep = true
		return s.ByID(ctx, id)
	case len(problems) > 0 && (len(ops) == 0 || ops[0].Copy):
		return nil, problems[0]
	case len(ops) == 0, ops[0].isTakenBack():
		return nil, ErrNotFound
	}
	return ops[0], nil
}

// groupsNamed returns the parts of each operation that id may name. The caller's own come before any that a colleague has given the same id.
func (s *Search) groupsNamed(ctx context.Context, id string) (matches [][]*part) {
	defer func(since time.Time) { s.Since = since }(s.Since)
	if !s.Deep {
		s.Since = idTime(id).Add(-clockSlack)
	}
	for parts := range s.groups(ctx, s.isWanted) {
		if MatchesID(id, parts[0].id) {
			matches = append(matches, parts)
		}
	}
	own := slices.DeleteFunc(slices.Clone(matches), func(parts []*part) bool { return parts[0].isColleagues() })
	if len(own) > 0 {
		return own
	}
	return matches
}

// RemoveEmptyBins removes those that the last search has found, which a killed command left behind.
func (s *Search) RemoveEmptyBins() {
	for _, p := range s.emptyBins {
		b, _ := p.layout.(*bin)
		_ = p.retryAsOwner(func() error {
			defer p.close()
			err := b.open(p, false)
			if err == nil && !p.readOnly {
				b.removeIfEmpty(p)
			} else if fsys.IsGone(err) && p.owner >= 0 {
				b.removeGates(p)
			}
			return err
		})
	}
}

// HiddenAt returns a file that a removal has left in its folder under a hidden name, and that is or holds what was
// at path, or "". On a full disk its record is in the remover's own state folder, where nobody else finds it.
func HiddenAt(path string) string {
	for ; path != "/"; path = parentOf(path) {
		dir, name := fsys.Split(path)
		names, err := fsys.NamesAt(unix.AT_FDCWD, dir)
		isHidden := func(other string) bool {
			return strings.HasPrefix(other, reserved.KeptPrefix) && strings.HasSuffix(other, "-"+name)
		}
		if i := slices.IndexFunc(names, isHidden); i >= 0 {
			return fsys.Join(dir, names[i])
		} else if err == nil {
			break
		}
	}
	return ""
}
