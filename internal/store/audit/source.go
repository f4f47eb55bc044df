package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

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
	// private is set for a copy that only its owner and root can read.
	private bool
	// claimedUID is the uid that the copy gave. It differs from UID when root was squashed.
	claimedUID uint32
}

// reader reads the logs of stores, and keeps track of what it could not believe.
type reader struct {
	// from is the first month worth opening, or empty.
	from string
	// needle, if set, skips without decoding the lines that lack it.
	needle  []byte
	junk    map[uint32]int64
	skipped []string
	buf     []byte
}

// each calls visit for every believable event in the stores.
func (s *reader) each(stores []string, visit func(entry)) {
	s.junk = map[uint32]int64{}
	for _, path := range stores {
		dir, err := store.OpenFolder(path, logFolder, false)
		if err != nil {
			if s.skip(fsys.Join(path, logFolder), err); errors.Is(err, unix.EACCES) && os.Geteuid() == 0 && reserved.InPath(path) {
				s.skipped = append(s.skipped, text.Word(path)+": it is closed to root on this host")
			}
			continue
		}
		names, err := fsys.Names(dir)
		s.skip(fsys.Join(path, logFolder), err)
		slices.Sort(names)
		for _, name := range names {
			if strings.Contains(name, ".jsonl") && name >= s.from {
				s.skip(fsys.Join(path, logFolder+"/"+name), s.readFile(dir, name, path, visit))
			}
		}
		fsys.Close(dir)
	}
}

// skip notes a problem. What is missing or closed to the reader is none.
func (s *reader) skip(path string, err error) {
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EACCES) {
		s.skipped = append(s.skipped, text.Word(path)+": "+text.Cause(err))
	}
}

func (s *reader) readFile(dir int, name, storePath string, visit func(entry)) error {
	f, st, err := fsys.OpenFileAt(dir, name, unix.O_RDONLY, 0)
	if errors.Is(err, unix.ELOOP) {
		return errors.New("a link")
	} else if err != nil {
		return err
	}
	defer f.Close()
	if s.buf == nil {
		s.buf = make([]byte, 64<<10)
	}
	// The size bounds a file that keeps growing.
	lines := bufio.NewScanner(io.LimitReader(f, st.Size))
	lines.Buffer(s.buf, maxRecord)
	var bad int64
	var cause error
	for s.junk[st.UID] < maxJunk && lines.Scan() {
		line := lines.Bytes()
		if len(line) == 0 {
			s.junk[st.UID]++
			continue
		}
		if bytes.HasPrefix(line, []byte(header[1:])) && !bytes.Contains(line, s.needle) {
			continue
		}
		seen, err := decodeTrusted(line, st)
		if err != nil && seen.LoggedIn != "" && string(seen.LoggedIn) != storePath {
			// A copy of a tree has the owner and the modes of whoever made it. The original has the event.
			return nil
		}
		if err != nil {
			bad, cause = bad+1, cmp.Or(cause, err)
			s.junk[st.UID] += int64(max(len(line), junkLine))
			continue
		}
		seen.store, seen.private = storePath, st.Mode&0o044 == 0
		visit(seen)
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		s.junk[st.UID] += maxRecord
		return errors.New("the rest of it, after a line of over " + text.Size(maxRecord))
	case s.junk[st.UID] >= maxJunk:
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
