package audit

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/sys/account"
)

// A file is read from its end in steps of at least so many bytes and events.
const (
	stepSize   = 64 << 10
	stepEvents = 64
)

// clockMargin is how far the clocks of two hosts are taken to differ at most, where a search needs a bound.
const clockMargin = 24 * time.Hour

// A RecentQuery selects events for Recent.
type RecentQuery struct {
	// Stores are read besides the caller's own log.
	Stores []string
	// Accounts, if any, are the uids whose files are read.
	Accounts []uint32
	// User is as in Query.
	User  string
	Since time.Time
	// Mentions, if set, passes over the events that do not hold this text as it stands, such as an id.
	Mentions string
	// Shallow reads only the end of each file, and only each account's latest month in each store.
	Shallow bool
}

// Recent yields events once each and newest first. It reads the files from their ends, no further than the
// loop goes or Since lies, so its cost does not depend on how much came before.
//
// It takes it that nothing in a file is newer than all of the stepEvents events that follow it. Where that many
// commands started before another and ended after it, that one comes late, or not at all. Read is exact.
func Recent(c *account.Caller, q RecentQuery) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		stores, _ := withOwnLog(c, q.Stores)
		r := newReader(c.ActingUID() == 0)
		defer r.close()
		sel := selection{Query: Query{User: q.User, Since: q.Since}}
		emit := func(group []*entry) bool {
			for _, e := range slices.Backward(distinctEvents(group, sel.roleOf)) {
				if !yield(e) {
					return false
				}
			}
			return true
		}
		cursors, waiting := q.cursors(r.list(stores, q.Since)), queue{order: newestFirst}
		for len(cursors) > 0 {
			next := cursors[len(cursors)-1]
			cursors = cursors[:len(cursors)-1]
			if !waiting.release(-next.latest, emit) {
				return
			}
			hasMore := r.stepBack(next, q, waiting.add)
			if hasMore && !q.Shallow && next.latest >= q.Since.UnixMicro() {
				at, _ := slices.BinarySearchFunc(cursors, next, byLatest)
				cursors = slices.Insert(cursors, at, next)
			}
		}
		waiting.release(math.MaxInt64, emit)
	}
}

// A cursor is the part of a file that has not been read.
type cursor struct {
	file *source
	// end is an offset, once the file has been opened.
	end int64
	// latest bounds the times in it, in microseconds since 1970.
	latest int64
}

func byLatest(a, b *cursor) int { return cmp.Compare(a.latest, b.latest) }

// cursors returns one for each file to be read, the latest last.
func (q RecentQuery) cursors(files []*source) (cursors []*cursor) {
	type writer struct {
		store string
		uid   uint32
	}
	latestMonth := map[writer]time.Time{}
	for _, f := range slices.Backward(files) {
		month, uid, ok := parseFileName(f.name)
		w := writer{f.store, uid}
		switch {
		case !ok:
			cursors = append(cursors, &cursor{file: f, latest: math.MaxInt64})
		case len(q.Accounts) > 0 && !slices.Contains(q.Accounts, uid):
		case q.Shallow && month.Before(latestMonth[w]):
		default:
			latestMonth[w] = month
			cursors = append(cursors, &cursor{file: f, latest: month.AddDate(0, 1, 0).UnixMicro()})
		}
	}
	slices.SortFunc(cursors, byLatest)
	return cursors
}

// stepBack visits the last events that the cursor has not read, and reports whether there are more.
func (r *reader) stepBack(c *cursor, q RecentQuery, visit func(*entry)) (hasMore bool) {
	isFirstStep := !c.file.opened
	file, err := r.handle(c.file)
	if err != nil || r.junk[c.file.stat.UID] >= maxJunk {
		return false
	}
	if isFirstStep {
		c.end = c.file.stat.Size
	}
	start, err := r.stepStart(file, c.end)
	if err != nil {
		r.junk[c.file.stat.UID] += maxRecord
		return false
	}
	times, mentions := never, containing(q.Mentions)
	isWanted := func(f *source, line []byte) bool {
		_, stamp, ok := peek(line)
		var at time.Time
		if !ok || at.UnmarshalText(stamp) != nil {
			return true
		}
		times = times.with(instant(at))
		return !at.Before(q.Since) && mentions(f, line)
	}
	err = r.scan(c.file, start, c.end, isWanted, visit)
	if c.end = start; times != never {
		c.latest = min(c.latest, times.last)
	}
	return start > 0 && !endsFile(err)
}

// stepStart returns the offset of a line that lies a step before end.
func (r *reader) stepStart(file io.ReaderAt, end int64) (int64, error) {
	const overlap = len(header) - 1 // for a header that lies across two blocks
	block := r.buffer()[:stepSize+overlap]
	start, events := end, 0
	for at := end - stepSize; at > 0; at -= stepSize {
		n, err := file.ReadAt(block, at)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if i := bytes.Index(block[:n], []byte(header)); i >= 0 && at+int64(i) < end {
			start, events = at+int64(i), events+bytes.Count(block[:n], []byte(header))
		}
		isFar := end-at > maxRecord
		switch {
		case isFar && events == 0:
			return 0, errTooLong
		case isFar, events > stepEvents:
			return start, nil
		}
	}
	return 0, nil
}

// EarliestFor returns a time before which no host has logged anything about the
// operation with this id. It is zero if the id does not tell, as a shortened one does not.
func EarliestFor(id string) time.Time {
	made, err := time.Parse(idLayout, id[:min(len(id), len(idLayout))])
	if err != nil {
		return time.Time{}
	}
	return made.Add(-clockMargin)
}
