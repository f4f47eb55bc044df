package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	// maxJunk is how much that is no event is read from one owner's files before
	// the rest of them are skipped, so a huge file hides only its owner's events.
	maxJunk = 2 * maxRecord
	// junkLine is the least that a bad line counts for.
	junkLine = 4 << 10
	// readSize is how much is read at once. It fits in a processor's cache.
	readSize = 128 << 10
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
	// rank is that of the copy's file, and start and end are the offsets of its line.
	rank       int
	start, end int64
}

// A lineFilter says whether a line is worth decoding.
type lineFilter func(f *source, line []byte) bool

// notBefore passes over the lines that are dated before since.
func notBefore(since time.Time) lineFilter {
	if since.IsZero() {
		return func(*source, []byte) bool { return true }
	}
	first := []byte(since.UTC().Format(secondLayout))
	return func(_ *source, line []byte) bool {
		_, stamp, ok := peek(line)
		return !ok || bytes.Compare(stamp[:len(secondLayout)], first) >= 0
	}
}

// containing passes over the events that lack the needle.
func containing(needle string) lineFilter {
	wanted := []byte(needle)
	return func(_ *source, line []byte) bool {
		return !bytes.HasPrefix(line, []byte(header[1:])) || bytes.Contains(line, wanted)
	}
}

// scanAll calls visit for each believable event of the files, in the order in which they are stored.
// The entry is valid only during the call.
func (r *reader) scanAll(files []*source, filter lineFilter, visit func(*source, *entry)) {
	clear(r.junk)
	for _, f := range files {
		_, err := r.handle(f)
		if err == nil {
			err = r.scan(f, 0, f.stat.Size, filter, func(s *entry) { visit(f, s) })
		}
		if !errors.Is(err, errCopied) {
			r.skip(f.path(), err)
		}
	}
}

// rescan is scanAll for files whose problems have been noted already.
func (r *reader) rescan(files []*source, filter lineFilter, visit func(*source, *entry)) {
	noted := r.skipped
	r.scanAll(files, filter, visit)
	r.skipped = noted
}

var (
	// errCopied marks the log in a copy of a tree, which has the owner and the modes of whoever made it.
	errCopied  = errors.New("a copy; the original has its events")
	errTooLong = errors.New("the rest of it, after a line of over " + text.Size(maxRecord))
	errJunk    = errors.New("its owner's files hold too much that is no event")
)

// A badLinesError says that some lines were passed over, and the others read.
type badLinesError struct{ error }

// scan is scanAll for the lines between two offsets of one file.
func (r *reader) scan(f *source, start, end int64, filter lineFilter, visit func(*entry)) error {
	file, err := r.handle(f)
	if err != nil {
		return err
	}
	lines := r.lines(io.NewSectionReader(file, start, end-start))
	junk, private := r.junk[f.stat.UID], f.isPrivate()
	defer func() { r.junk[f.stat.UID] = junk }()
	var bad int64
	var cause error
	var s entry
	for next := start; junk < maxJunk && lines.Scan(); {
		line := lines.Bytes()
		start, next = next, next+int64(len(line))+1
		if len(line) == 0 {
			junk++
			continue
		}
		if !filter(f, line) {
			continue
		}
		if err := r.decodeTrusted(line, f, &s); errors.Is(err, errCopied) {
			return err
		} else if err != nil {
			bad, cause = bad+1, cmp.Or(cause, err)
			junk += int64(max(len(line), junkLine))
			continue
		}
		s.private, s.rank, s.start, s.end = private, f.rank, start, next-1
		if r.isRoot || private || !s.isClosedOff() {
			visit(&s)
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		junk += maxRecord
		return errTooLong
	case junk >= maxJunk:
		return errJunk
	case bad > 0:
		return badLinesError{fmt.Errorf("%s: %w", text.Plural(bad, "line"), cause)}
	}
	return lines.Err()
}

func (r *reader) buffer() []byte {
	if r.buf == nil {
		r.buf = make([]byte, readSize)
	}
	return r.buf
}

// lines splits at newlines alone, so that the lengths of the lines give their offsets.
func (r *reader) lines(content io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(content)
	lines.Buffer(r.buffer(), maxRecord)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if end := bytes.IndexByte(data, '\n'); end >= 0 {
			return end + 1, data[:end], nil
		}
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	return lines
}

// decodeTrusted decodes a line of a file into s, and fails unless the file's owner may say it.
func (r *reader) decodeTrusted(line []byte, f *source, s *entry) error {
	if err := decodeInto(line, &s.Event); errors.Is(err, errNewer) {
		return err
	} else if err != nil {
		return errors.New("damaged")
	}
	owner := f.stat.UID
	switch {
	case store.WrittenOnlyBy(f.stat, s.UID):
		s.claimedUID, s.UID, s.User = s.UID, owner, r.nameOf(owner, s.User)
		s.store, s.trees = f.store, f.trees.findAll(s.LoggedTrees)
		return nil
	case s.LoggedIn != "" && store.OriginalPath(string(s.LoggedIn)) != store.OriginalPath(f.store):
		return errCopied
	case !store.WrittenOnlyBy(f.stat, owner):
		return errors.New("others than its owner can write it")
	}
	return fmt.Errorf("in the name of uid %d, but the file belongs to uid %d", s.UID, owner)
}

// nameOf is the function of that name, asked once for each account.
func (r *reader) nameOf(uid uint32, recorded string) string {
	name, known := r.names[Person{recorded, uid}]
	if !known {
		recorded = strings.Clone(recorded)
		name = nameOf(uid, recorded)
		r.names[Person{recorded, uid}] = name
	}
	return name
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
