package trash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// ErrNotFound means that no store in reach holds the operation.
var ErrNotFound = errors.New("no such operation in the trash")

// A Search says where to look for operations. Root finds everyone's, and others their own.
type Search struct {
	store.Scope
	// EmptyRecords holds the ids for which Latest found an empty record.
	EmptyRecords []string

	stores       []string // those that were last searched
	closedOwners []uint32
	logHistory   *history
	movedFolders map[string]string // where folders with hidden files have turned up
	listings     map[string]map[uint64]string
}

// All returns the operations in reach, oldest first, including copies and those with nothing left to undo.
func (s *Search) All(ctx context.Context) []*Operation {
	var ops []*Operation
	for _, parts := range s.groups(ctx) {
		found, problems := s.assemble(parts, false)
		ops, s.Problems = append(ops, found...), append(s.Problems, problems...)
	}
	slices.SortStableFunc(ops, func(a, b *Operation) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return ops
}

// Holding returns the latest operation that holds a folder above path, or nil.
func (s *Search) Holding(ctx context.Context, path string) *Operation {
	for _, op := range slices.Backward(s.All(ctx)) {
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
	matches := slices.DeleteFunc(s.groups(ctx), func(parts []*part) bool { return !MatchesID(id, parts[0].id()) })
	if len(matches) > 1 {
		return nil, fmt.Errorf("%s could be %s or %s", text.Quote(id), text.Quote(matches[0][0].path()), text.Quote(matches[1][0].path()))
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
	case len(ops) == 0:
		return nil, ErrNotFound
	}
	return ops[0], nil
}

// maxMovesSkipped is how many moves Latest looks past for an undo that they have made room for.
const maxMovesSkipped = 100

// Latest returns the caller's newest operation that has something to undo. Under sudo that is the newest
// by the same person. Moves that have only made room for an unfinished undo do not count.
func (s *Search) Latest(ctx context.Context) (*Operation, error) {
	var moves []*Operation
	for op, err := range s.ownNewestFirst(ctx) {
		switch {
		case err != nil && len(moves) == 0:
			return nil, err // an older operation would be the wrong one to undo
		case err != nil:
			return moves[0], nil
		case len(moves) == 0 && len(op.Missing) > 0:
			return s.ByID(ctx, op.ID)
		case len(moves) > 0 && op.undoing && !slices.ContainsFunc(moves, func(m *Operation) bool { return !m.makesRoomFor(op) }):
			return op, nil
		}
		moves = append(moves, op)
		if len(moves) > maxMovesSkipped || op.undoing || slices.ContainsFunc(op.Items, func(it *Item) bool { return it.To == "" }) {
			break
		}
	}
	switch {
	case len(moves) > 0:
		return moves[0], nil
	case !s.Deep && len(store.ReadIndex(s.Caller)) == 0:
		s.Deep = true
		return s.Latest(ctx)
	}
	return nil, ErrNotFound
}

// ownNewestFirst yields the operations that a bare undo could mean.
func (s *Search) ownNewestFirst(ctx context.Context) iter.Seq2[*Operation, error] {
	invoker, _ := s.Caller.InvokingUser()
	groups := slices.DeleteFunc(s.groups(ctx), func(parts []*part) bool { return parts[0].ownerName() != s.ownName() })
	return func(yield func(*Operation, error) bool) {
		for len(groups) > 0 {
			// An id tells the time only to the second.
			var batch []*Operation
			lastTime := func() string { return idTime(groups[len(groups)-1][0].id()) }
			for newest := lastTime(); len(groups) > 0 && lastTime() == newest; groups = groups[:len(groups)-1] {
				ops, problems := s.assemble(groups[len(groups)-1], true)
				if len(ops) == 0 || ops[0].Copy {
					if len(problems) > 0 && !yield(nil, problems[0]) {
						return
					}
					continue
				}
				if op := ops[0]; op.Version == 0 {
					s.EmptyRecords = append(s.EmptyRecords, op.ID)
				} else if op.isUndoable() && (op.Invoker == invoker.Name || op.Expires.IsZero()) {
					batch = append(batch, op)
				}
			}
			slices.SortFunc(batch, func(a, b *Operation) int { return b.Time.Compare(a.Time) })
			for _, op := range batch {
				if !yield(op, nil) {
					return
				}
			}
		}
	}
}

func (op *Operation) isUndoable() bool {
	if op.Purging {
		return false
	}
	return op.undoing || len(op.Items)+len(op.Missing)+op.lostSteps() > 0 || len(op.vanished()) > 0
}

// makesRoomFor reports whether each of op's steps has moved a file from a name that older is waiting for.
func (op *Operation) makesRoomFor(older *Operation) bool {
	waiting := map[string]*Item{}
	for _, it := range older.Items {
		waiting[string(it.Path)] = it
	}
	folders := store.WithAncestors(slices.Collect(maps.Keys(waiting)))
	return !slices.ContainsFunc(op.Items, func(move *Item) bool {
		path := string(move.Path)
		for dir := path; dir != "/"; dir, _ = fsys.Split(dir) {
			if it := waiting[dir]; it != nil {
				return !older.contains(it, path)
			}
		}
		_, needed := slices.BinarySearch(folders, path)
		return !needed || move.Was.IsDir() // a folder there was not in the way
	})
}

// groups returns the parts of each operation, and of its copies, in order of id.
func (s *Search) groups(ctx context.Context) [][]*part {
	s.Problems = nil
	s.stores = s.Stores(ctx)
	groups := map[string][]*part{}
	for _, path := range s.stores {
		for _, p := range s.partsIn(path) {
			key := p.id() + " " + p.ownerName()
			groups[key] = append(groups[key], p)
		}
	}
	var sorted [][]*part
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		sorted = append(sorted, groups[key])
	}
	return sorted
}

func (s *Search) partsIn(path string) (parts []*part) {
	for _, owner := range s.ownersToRead(path) {
		var names []string
		err := owner.retryAsOwner(func() error {
			fd, err := owner.openOwner(false)
			if err == nil {
				names, err = fsys.Names(fd)
				fsys.Close(fd)
			}
			return err
		})
		if folder := path + "/" + owner.ownerName(); err != nil && !errors.Is(err, unix.ENOENT) && !isEmpty(folder) {
			s.Ignore(folder, err)
		}
		for _, name := range names {
			p := owner.unopened()
			if p.name = name; validID(p.id()) {
				parts = append(parts, p)
			}
		}
	}
	return parts
}

// ownersToRead returns a nameless part for each account's folder in a store that the caller may open.
// A folder speaks for whoever owns it, which after a copy or a chown is not whom its name says.
func (s *Search) ownersToRead(path string) (owners []*part) {
	if uid := s.Caller.ActingUID(); uid != 0 {
		names, _ := ownersIn(path)
		for _, name := range names {
			if st, err := fsys.Lstat(path + "/" + name); err == nil && st.UID != uid && !slices.Contains(s.closedOwners, st.UID) {
				s.closedOwners = append(s.closedOwners, st.UID)
			}
		}
		return []*part{{caller: s.Caller, store: path, uid: uid}}
	}
	err := store.RetryIfSquashed(s.Caller, path, func() error {
		names, err := ownersIn(path)
		for _, name := range names {
			if st, err := fsys.Lstat(path + "/" + name); err == nil {
				owners = append(owners, &part{caller: s.Caller, store: path, uid: st.UID, account: name})
			}
		}
		return err
	})
	if err != nil && !fsys.IsMissing(err) {
		s.Ignore(path, err)
	}
	return owners
}

func (s *Search) ownName() string { return strconv.FormatUint(uint64(s.Caller.ActingUID()), 10) }

// ownersIn returns the names of the accounts' folders in a store.
func ownersIn(path string) (names []string, err error) {
	err = fsys.At(path, func(fd int, rest string) (err error) {
		names, err = fsys.NamesAt(fd, rest)
		return err
	})
	return slices.DeleteFunc(names, func(name string) bool { return strings.Trim(name, "0123456789") != "" }), err
}

// HasOwners reports whether anyone has a folder for removed files in the store at path.
func HasOwners(path string) bool {
	owners, _ := ownersIn(path)
	return len(owners) > 0
}

func isEmpty(dir string) (empty bool) {
	_ = fsys.At(dir, func(fd int, rest string) (err error) {
		empty, err = fsys.IsEmptyAt(fd, rest)
		return err
	})
	return empty
}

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

// StoreUsage is what one store holds, of the operations that the caller can see.
type StoreUsage struct {
	Store      string
	Operations int
	// Overdue counts operations that a daily purge would have dropped by now.
	Overdue int
	// Damaged lists the operations whose record cannot be read in full.
	Damaged []string
	Bytes   int64
}

// Usage sums up the stores at the top of the policy's trees, without walking them.
// The problems are what could not be read at all.
func Usage(ctx context.Context, c *account.Caller, pol *policy.Policy) (usage []StoreUsage, problems []error) {
	const grace = 48 * time.Hour
	search := Search{Scope: store.Scope{Caller: c, Policy: pol}}
	for _, op := range search.All(ctx) {
		if op.InSnapshot() && (op.Copy || op.IsDue(time.Now())) {
			continue
		}
		for _, p := range op.parts {
			i := slices.IndexFunc(usage, func(u StoreUsage) bool { return u.Store == p.store })
			if i < 0 {
				i, usage = len(usage), append(usage, StoreUsage{Store: p.store})
			}
			usage[i].Operations++
			if !op.Expires.IsZero() && time.Since(op.Expires) > grace {
				usage[i].Overdue++
			}
			if op.IsDamaged() {
				usage[i].Damaged = append(usage[i].Damaged, op.ID)
			}
			for _, it := range op.Items {
				if it.part == p && it.Holds() {
					usage[i].Bytes += it.Bytes
				}
			}
		}
	}
	return usage, search.Problems
}
