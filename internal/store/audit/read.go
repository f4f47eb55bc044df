package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

// Query selects events. Its zero value selects all that the caller has logged.
type Query struct {
	// Paths keeps what concerns one of them, anything in it, or a folder that
	// held it. They are as typed, need not exist, and bring their own stores.
	Paths []string
	// Stores are read besides the caller's own log.
	Stores []string
	// Guarded, if set, says which paths lie in or above the trees in question. A store
	// outside them also serves other trees, whose events are then left out.
	Guarded func(path string) bool
	// User is a name or a uid, of the account or of the person behind it.
	User     string
	Since    time.Time
	Outcomes []Outcome
	Abnormal bool
}

func (q Query) keeps(e Event) bool {
	is := func(p Person) bool { return q.User == p.User || q.User == strconv.FormatUint(uint64(p.UID), 10) }
	isInvoker := e.Invoker != nil && is(*e.Invoker)
	switch {
	case e.Time.Before(q.Since), q.Abnormal && !e.Abnormal:
		return false
	case len(q.Outcomes) > 0 && !slices.Contains(q.Outcomes, e.Outcome):
		return false
	}
	return q.User == "" || is(Person{e.User, e.UID}) || isInvoker
}

func (q Query) inTrees(s entry) bool {
	guarded := func(path text.Name) bool {
		return path != "" && (q.Guarded(string(path)) || q.Guarded(string(s.localPath(path))))
	}
	return q.Guarded == nil || q.Guarded(store.OriginalPath(s.store)) ||
		slices.ContainsFunc(s.Targets, func(t Target) bool { return t.Kind == Verify || guarded(t.Path) || guarded(t.To) })
}

// identity is what the copies of one event share. The uid is part of it, so
// that nobody can hide a colleague's event by reusing its id.
type identity struct {
	id      string
	uid     uint32
	outcome Outcome
}

func (s entry) identity() identity { return identity{s.ID, s.claimedUID, s.Outcome} }

// isComplete reports whether s says all that its writer knew.
func (s entry) isComplete() bool { return s.claimedUID == s.UID && (s.private || !s.Shortened) }

// Read returns the events that q selects, once each and oldest first, and a
// line for each file that it skipped in whole or in part. It writes nothing.
func Read(ctx context.Context, c *account.Caller, q Query) (events []Event, skipped []string) {
	stores := withPersonalStores(c, q.Stores)
	state, err := c.StatePath()
	if err == nil {
		stores = append(stores, state)
	}
	var subject pathHistory
	if len(q.Paths) > 0 {
		subject, stores = followMoves(ctx, c, q.Paths, stores)
	}

	found := map[identity]entry{}
	followUps := map[identity]entry{} // undo, purge and the like, which name an operation
	concerned := map[string]bool{}
	unrelated := map[identity]bool{}
	src := reader{isRoot: c.ActingUID() == 0}
	if !q.Since.IsZero() && subject == nil {
		src.from = q.Since.UTC().Format(monthLayout)
	}
	isConcerned := func(s entry) bool {
		if subject != nil {
			return subject.concerns(s)
		}
		return s.store == state || q.inTrees(s)
	}
	src.each(distinct(stores), func(s entry) {
		into, wanted := found, q.keeps(s.Event)
		switch {
		case isConcerned(s):
			concerned[s.ID] = true
		case s.Operation != "" && len(s.Targets) == 0:
			into = followUps
		default:
			wanted = false
		}
		if old, ok := into[s.identity()]; wanted && (!ok || !old.isComplete()) {
			into[s.identity()] = s
		} else if !wanted && s.private {
			unrelated[s.identity()] = true
		}
	})
	maps.DeleteFunc(followUps, func(_ identity, s entry) bool { return !concerned[s.Operation] })
	maps.Copy(found, followUps)

	for id, s := range found {
		// A shortened copy matches everything in a closed folder; its whole twin knows better.
		if s.isComplete() || !unrelated[id] {
			s.LoggedIn, s.LoggedTrees = "", nil
			events = append(events, s.Event)
		}
	}
	slices.SortFunc(events, func(a, b Event) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID), cmp.Compare(a.UID, b.UID), cmp.Compare(a.Outcome, b.Outcome))
	})
	return events, src.skipped
}

func distinct(paths []string) []string { return slices.Compact(slices.Sorted(slices.Values(paths))) }

const (
	// maxJunk is how much that is no event is read from one owner's files before
	// the rest of them are skipped, so a huge file hides only its owner's events.
	maxJunk = 2 * maxRecord
	// junkLine is the least that a bad line counts for.
	junkLine = 4 << 10
)

// entry is one stored copy of an event.
type entry struct {
	Event
	// store holds the copy, as the reader spells it.
	store string
	trees []presentTree
	// private is set for a copy that only its owner and root can read.
	private bool
	// claimedUID is the uid that the copy gave. It differs from UID when root was squashed.
	claimedUID uint32
}

// reader reads the logs of stores, and keeps track of what it could not believe.
type reader struct {
	isRoot bool
	// from is the first month worth opening, or empty.
	from string
	// needle, if set, skips without decoding the lines that lack it.
	needle  []byte
	junk    map[uint32]int64
	trees   *treeFinder // for the store that is being read
	skipped []string
	buf     []byte
}

// each calls visit for every believable event in the stores.
func (r *reader) each(stores []string, visit func(entry)) {
	r.junk = map[uint32]int64{}
	all := slices.Clone(stores)
	for _, path := range stores {
		all = append(all, store.MovedInto(path)...)
	}
	for _, path := range distinct(all) {
		dir, err := store.OpenFolder(path, logFolder)
		if err != nil {
			r.skip(fsys.Join(path, logFolder), err)
			if errors.Is(err, unix.EACCES) && r.isRoot && reserved.InPath(path) {
				r.skipped = append(r.skipped, text.Word(path)+": it is closed to root on this host")
			}
			continue
		}
		names, err := fsys.Names(dir)
		r.skip(fsys.Join(path, logFolder), err)
		slices.Sort(names)
		r.trees = newTreeFinder(path)
		for _, name := range names {
			if strings.Contains(name, ".jsonl") && name >= r.from {
				r.skip(fsys.Join(path, logFolder+"/"+name), r.readFile(dir, name, path, visit))
			}
		}
		fsys.Close(dir)
	}
}

// skip notes a problem. What is missing or closed to the reader is none.
func (r *reader) skip(path string, err error) {
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EACCES) {
		r.skipped = append(r.skipped, text.Word(path)+": "+text.Cause(err))
	}
}

func (r *reader) readFile(dir int, name, storePath string, visit func(entry)) error {
	f, st, err := fsys.OpenFileAt(dir, name, unix.O_RDONLY, 0)
	if errors.Is(err, unix.ELOOP) {
		return errors.New("a link")
	} else if err != nil {
		return err
	}
	defer f.Close()
	if r.buf == nil {
		r.buf = make([]byte, 64<<10)
	}
	// The size bounds a file that keeps growing.
	lines := bufio.NewScanner(io.LimitReader(f, st.Size))
	lines.Buffer(r.buf, maxRecord)
	var bad int64
	var cause error
	for r.junk[st.UID] < maxJunk && lines.Scan() {
		line := lines.Bytes()
		if len(line) == 0 {
			r.junk[st.UID]++
			continue
		}
		if bytes.HasPrefix(line, []byte(header[1:])) && !bytes.Contains(line, r.needle) {
			continue
		}
		seen, err := decodeTrusted(line, st)
		if err != nil && seen.LoggedIn != "" && store.OriginalPath(string(seen.LoggedIn)) != store.OriginalPath(storePath) {
			// A copy of a tree has the owner and the modes of whoever made it. The original has the event.
			return nil
		}
		if err != nil {
			bad, cause = bad+1, cmp.Or(cause, err)
			r.junk[st.UID] += int64(max(len(line), junkLine))
			continue
		}
		seen.store, seen.private = storePath, st.Mode&0o044 == 0 && strings.Contains(name, privateFile().suffix)
		seen.trees = r.trees.findAll(seen.LoggedTrees)
		if r.isRoot || seen.private || !seen.isClosedOff() {
			visit(seen)
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		r.junk[st.UID] += maxRecord
		return errors.New("the rest of it, after a line of over " + text.Size(maxRecord))
	case r.junk[st.UID] >= maxJunk:
		return errors.New("its owner's files hold too much that is no event")
	case bad > 0:
		return fmt.Errorf("%s: %w", text.Plural(bad, "line"), cause)
	}
	return lines.Err()
}

// decodeTrusted decodes a line of a file, and fails unless the file's owner may say it.
func decodeTrusted(line []byte, file fsys.Stat) (entry, error) {
	e, err := decode(line)
	if errors.Is(err, errNewer) {
		return entry{}, err
	} else if err != nil {
		return entry{}, errors.New("damaged")
	}
	if !store.WrittenOnlyBy(file, file.UID) {
		return entry{Event: e}, errors.New("others than its owner can write it")
	}
	if !store.WrittenOnlyBy(file, e.UID) {
		return entry{Event: e}, fmt.Errorf("in the name of uid %d, but the file belongs to uid %d", e.UID, file.UID)
	}
	seen := entry{Event: e, claimedUID: e.UID}
	seen.UID = file.UID
	seen.User = nameOf(seen.UID, e.User)
	return seen, nil
}

// nameOf prefers this machine's name for uid. The recorded one serves for an
// account that has since gone, unless it is someone else's.
func nameOf(uid uint32, recorded string) string {
	name := account.UserName(uid)
	if name != strconv.FormatUint(uint64(uid), 10) || recorded == "" {
		return name
	}
	if _, taken := account.Lookup(recorded); taken {
		return name
	}
	return recorded
}
