package trash

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A shelf holds parts, and is read only when the search has gone back to its time.
type shelf struct {
	// latest is a time after which none of its operations started.
	latest time.Time
	read   func() []datedPart
}

type datedPart struct {
	*part
	time time.Time
}

// groups yields the parts of each operation, with those of its copies, newest first.
func (s *Search) groups(ctx context.Context, wanted func(owner *part) bool) iter.Seq[[]*part] {
	return func(yield func([]*part) bool) {
		s.Problems, s.closedOwners, s.owners, s.emptyBins = nil, nil, nil, nil
		s.stores, s.unreadStores, s.LastUnreadable = s.Stores(ctx), nil, time.Time{}
		shelves := s.shelves(wanted)
		slices.SortStableFunc(shelves, func(a, b shelf) int { return b.latest.Compare(a.latest) })
		key := func(p *part) string { return p.id + " " + p.ownerName() }
		groups := map[string][]*part{}
		var waiting []datedPart // the first part of each group, oldest first
		for len(shelves)+len(waiting) > 0 && ctx.Err() == nil {
			// Every part of an operation is on a shelf that reaches its time.
			if last := len(waiting) - 1; last >= 0 && (len(shelves) == 0 || waiting[last].time.After(shelves[0].latest)) {
				if !yield(groups[key(waiting[last].part)]) {
					return
				}
				waiting = waiting[:last]
				continue
			}
			for _, p := range shelves[0].read() {
				if groups[key(p.part)] == nil {
					i, _ := slices.BinarySearchFunc(waiting, p, byTime)
					waiting = slices.Insert(waiting, i, p)
				}
				groups[key(p.part)] = append(groups[key(p.part)], p.part)
			}
			shelves = shelves[1:]
		}
	}
}

func byTime(a, b datedPart) int { return cmp.Or(a.time.Compare(b.time), cmp.Compare(a.id, b.id)) }

// fewBins is how many bins a search reads although DueBy lets it leave them out.
const fewBins = 8

func (s *Search) shelves(wanted func(owner *part) bool) (shelves []shelf) {
	var notDue []shelf
	var nextDue time.Time
	for _, path := range s.stores {
		for _, owner := range s.ownersToRead(path) {
			if !wanted(owner) {
				continue
			}
			listing := s.list(owner)
			shelves = append(shelves, s.version1Shelves(listing)...)
			for _, b := range listing.bins {
				binShelf := shelf{b.end, func() []datedPart { return s.partsInBin(owner, b) }}
				switch {
				case b.end.Before(s.Since):
				case s.DueBy.IsZero(), b.flagged, !b.firstDue().After(s.DueBy.Add(clockSlack)):
					shelves = append(shelves, binShelf)
				default:
					if notDue = append(notDue, binShelf); nextDue.IsZero() || b.firstDue().Before(nextDue) {
						nextDue = b.firstDue()
					}
				}
			}
		}
	}
	if s.NextDue = (time.Time{}); len(notDue) <= fewBins {
		return append(shelves, notDue...)
	}
	s.NextDue = nextDue
	return shelves
}

// version1Shelves orders operations by their ids, which were made before the person was asked, and tell only the second.
func (s *Search) version1Shelves(listing *ownerListing) (shelves []shelf) {
	const longestQuestion = 24 * time.Hour
	for _, p := range listing.version1 {
		latest := idTime(p.id).Add(time.Second)
		if !latest.Add(longestQuestion).Before(s.Since) {
			shelves = append(shelves, shelf{latest, func() []datedPart {
				return []datedPart{{p, earlier(ownFolder{}.startTime(p.unopened()), latest)}}
			}})
		}
	}
	return shelves
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func (s *Search) partsInBin(owner *part, b *bin) (parts []datedPart) {
	for _, id := range s.indexOf(owner, b).ids() {
		if !bytes.Contains(b.index.lines[id], []byte(s.Job)) {
			continue
		}
		p := owner.unopened()
		p.id, p.layout = id, b
		parts = append(parts, datedPart{p, earlier(peekTime(b.index.lines[id], id), b.end)})
	}
	return parts
}

// indexOf reads a bin once. One that cannot be read counts as empty.
func (s *Search) indexOf(owner *part, b *bin) *binIndex {
	if b.index != nil {
		return b.index
	}
	p := owner.unopened()
	p.layout = b
	err := p.retryAsOwner(func() error {
		defer p.close()
		if err := b.open(p, false); err != nil {
			return err
		}
		return b.read(p)
	})
	if owner.squashed = p.squashed; err != nil {
		b.index = &binIndex{}
	}
	if b.index.names[filesName] && b.index.origin == nil {
		s.metDamagedBin = true
	}
	switch failed := err != nil && !fsys.IsGone(err); {
	case failed && p.isColleagues():
		s.noteClosed(p.uid)
	case failed:
		s.Ignore(p.path(), err)
		s.unreadStores = append(s.unreadStores, p.store)
	case !p.isColleagues() && len(b.index.ids()) == 0:
		s.emptyBins = append(s.emptyBins, p)
	}
	return b.index
}

// An ownerListing is what an account has in a store.
type ownerListing struct {
	version1 []*part
	bins     []*bin
}

// list lists an account's folders once for each search.
func (s *Search) list(owner *part) *ownerListing {
	key := owner.store + "/" + owner.ownerName() + " " + strconv.Itoa(int(owner.uid))
	if listing := s.owners[key]; listing != nil {
		return listing
	}
	listing := &ownerListing{}
	try := func(name string, list func() error) {
		err, path := owner.retryAsOwner(list), owner.store+"/"+name
		switch {
		case err == nil, fsys.IsMissing(err), isEmpty(path), isOthers(path, owner):
		case owner.isColleagues():
			s.noteClosed(owner.uid)
		default:
			s.Ignore(path, err)
			s.unreadStores = append(s.unreadStores, owner.store)
		}
	}
	try(owner.ownerName(), func() (err error) {
		listing.version1, err = ownFolder{}.list(owner.unopened())
		return err
	})
	try(ownerPrefix+owner.ownerName(), func() (err error) {
		listing.bins, err = listBins(owner.unopened())
		return err
	})
	if s.owners == nil {
		s.owners = map[string]*ownerListing{}
	}
	s.owners[key] = listing
	return listing
}

// isOthers reports whether the folder at path will be read, if at all, for an account other than owner's.
func isOthers(path string, owner *part) bool {
	st, err := fsys.Lstat(path)
	return err == nil && st.UID != owner.uid && (owner.caller.EUID == 0 || owner.isColleagues())
}

// partsOf returns the parts of an operation in a store that its record names.
func (s *Search) partsOf(path string, like *part) (parts []*part) {
	owner := (&part{caller: s.Caller, store: path, uid: like.makerUID(), id: like.id, layout: ownFolder{}}).unopened()
	if like.binName() == "" {
		return []*part{owner}
	}
	// What cannot be read there counts as missing.
	defer func(problems []error) { s.Problems = problems }(s.Problems)
	for _, b := range s.list(owner).bins {
		if !b.end.Before(idTime(like.id).Add(-clockSlack)) && s.indexOf(owner, b).has(like.id) {
			p := owner.unopened()
			p.layout = b
			parts = append(parts, p)
		}
	}
	return parts
}

// ownersToRead returns a part with no id for each account that has a folder in a store. For root a folder speaks for
// whoever owns it, which after a copy or a chown is not whom its name says. Others believe only one whose name agrees.
func (s *Search) ownersToRead(path string) (owners []*part) {
	add := func(uid uint32, account string) {
		if !slices.ContainsFunc(owners, func(p *part) bool { return p.uid == uid && p.account == account }) {
			owners = append(owners, (&part{caller: s.Caller, store: path, uid: uid, account: account}).unopened())
		}
	}
	isRoot := s.Caller.ActingUID() == 0
	if !isRoot {
		add(s.Caller.ActingUID(), s.ownName())
	}
	err := store.RetryIfSquashed(s.Caller, path, func() error {
		names, err := ownersIn(path)
		for _, name := range names {
			account := strings.TrimPrefix(name, ownerPrefix)
			if st, err := fsys.Lstat(path + "/" + name); err == nil && (isRoot || account == strconv.Itoa(int(st.UID))) {
				add(st.UID, account)
			}
		}
		return err
	})
	if isRoot && err != nil && !fsys.IsMissing(err) {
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
	return slices.DeleteFunc(names, func(name string) bool {
		account := strings.TrimPrefix(name, ownerPrefix)
		return account == "" || strings.Trim(account, "0123456789") != ""
	}), err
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
