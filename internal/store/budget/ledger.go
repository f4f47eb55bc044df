package budget

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	version = 1
	// header starts every ledger.
	header = `{"version":`
	// maxLedger is as much of a ledger as is read.
	maxLedger = 16 << 20
)

// ledger is one copy of an account's count.
type ledger struct {
	ledgerHeader
	usage usage
	path  string
	file  *os.File
}

// ledgerHeader is a ledger's first line. Each line after it is an entry.
type ledgerHeader struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
}

type entry struct {
	slot
	amount
}

func (l *ledger) load() error {
	data, err := fsys.ReadFresh(l.file, maxLedger)
	if err == nil {
		l.ledgerHeader, l.usage, err = decode(data)
	}
	return l.wrap(err)
}

// save overwrites the file in place. That keeps its lock and needs no free block
// on a full disk, and old lines that a crash leaves at the end merge away.
func (l *ledger) save(u usage) error {
	data := encode(l.ledgerHeader, u)
	if _, err := l.file.WriteAt(data, 0); err != nil {
		return l.wrap(err)
	}
	if err := l.file.Truncate(int64(len(data))); err != nil {
		return l.wrap(err)
	}
	return l.wrap(flush(l.file))
}

func (l *ledger) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", text.Word(l.path), text.Cause(err))
}

// encode writes the oldest slots first, so that a full disk cuts off only the newest.
func encode(h ledgerHeader, u usage) []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	_ = enc.Encode(h) // plain values into memory
	for _, s := range slices.SortedFunc(maps.Keys(u), func(a, b slot) int {
		return cmp.Or(cmp.Compare(a.Until-a.Window, b.Until-b.Window), cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.Window, b.Window), cmp.Compare(a.Origin, b.Origin))
	}) {
		_ = enc.Encode(entry{s, u[s]})
	}
	return b.Bytes()
}

// decode reads what it can. A torn line loses only itself, and a ledger with no header gets a new name.
func decode(data []byte) (ledgerHeader, usage, error) {
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var h ledgerHeader
	err := json.Unmarshal(first, &h)
	if h.Version > version {
		return h, nil, fmt.Errorf("format %d, written by a newer rmguard; upgrade this one", h.Version)
	}
	if err != nil || h.Version != version || h.ID == "" {
		h = ledgerHeader{version, strconv.FormatUint(rand.Uint64(), 36)}
	}
	u := usage{}
	for line := range bytes.Lines(rest) {
		var e entry
		if json.Unmarshal(line, &e) == nil && e.Window > 0 {
			u.raise(e.slot, e.amount)
		}
	}
	return h, u, nil
}

const (
	// ledgerFolder holds the ledgers, in a store and in the state folder.
	ledgerFolder = "budget"
	// lockTimeout is how long a locked ledger may stay unchanged before its holder is taken to be stopped.
	lockTimeout = 20 * time.Second
)

var errBusy = errors.New("another of your commands holds it; is one stopped?")

// lockAll locks and reads the caller's ledgers, always in the same order. It
// passes over a place that cannot hold one, as long as another can.
func lockAll(c *account.Caller, stores []string) ([]*ledger, error) {
	places := slices.Sorted(slices.Values(stores))
	state, unusable := c.MakeStateDir()
	if unusable == nil {
		places = slices.Insert(places, 0, state)
	}
	var ledgers []*ledger
	for _, place := range places {
		l := &ledger{path: fsys.Join(place, ledgerFolder)}
		err := l.open(c, place)
		// Two routes to one store would wait for each other's lock.
		if err == nil && slices.ContainsFunc(ledgers, l.same) {
			l.file.Close()
			continue
		}
		if err == nil {
			err = lock(l.file)
		}
		if err != nil && isLastingFailure(err) {
			l.file.Close()
			unusable = l.wrap(err)
			continue
		}
		ledgers = append(ledgers, l)
		if err = l.wrap(err); err == nil {
			err = l.load()
		}
		if err != nil {
			closeAll(ledgers)
			return nil, err
		}
	}
	if len(ledgers) == 0 {
		return nil, cmp.Or(unusable, errors.New("there is nowhere to keep the count"))
	}
	return ledgers, nil
}

// isLastingFailure reports whether err is lasting, so that no other command counts in that place
// either. To pass over a ledger for a moment's trouble would miss what the others have spent.
func isLastingFailure(err error) bool {
	if errors.Is(err, errBusy) {
		return false
	}
	errno, _ := errors.AsType[unix.Errno](err)
	return !slices.Contains([]unix.Errno{unix.ESTALE, unix.EIO, unix.ETIMEDOUT, unix.EMFILE, unix.ENFILE, unix.ENOMEM}, errno)
}

// open tries again if another command has just removed the empty store.
func (l *ledger) open(c *account.Caller, place string) (err error) {
	for range 5 {
		if err = l.openOnce(c, place); !fsys.IsGone(err) {
			break
		}
		dir, _ := fsys.Split(place)
		fsys.Refresh(dir)
	}
	return err
}

func (l *ledger) openOnce(c *account.Caller, place string) error {
	dir, err := store.MakeFolder(c, place, ledgerFolder)
	if err != nil {
		return err
	}
	defer fsys.Close(dir)
	uid := c.ActingUID()
	l.file, err = store.OpenOwnFile(dir, store.OwnFile{UID: uid, Name: strconv.Itoa(int(uid)) + ".jsonl", Perm: 0o600, Header: header}, 0)
	return err
}

func (l *ledger) same(other *ledger) bool {
	a, errA := l.file.Stat()
	b, errB := other.file.Stat()
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// lock takes a lock that dies with its holder. On NFS the server keeps it.
// Only the owner can open a ledger, so no colleague can hold it.
func lock(f *os.File) error {
	start := time.Now()
	deadline := start.Add(lockTimeout)
	var written time.Time
	// On NFS each try is a call to the server, and a crowd that tries too often starves the holder.
	for pause := time.Millisecond; ; pause = min(2*pause, 32*time.Millisecond+time.Since(start)/8, time.Second) {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.EINTR) {
			return err
		}
		if st, err := f.Stat(); err == nil && !st.ModTime().Equal(written) {
			written, deadline = st.ModTime(), time.Now().Add(lockTimeout) // the queue is moving
		}
		if time.Now().After(deadline) {
			return errBusy
		}
		time.Sleep(rand.N(pause))
	}
}

// flush makes NFS report a full share now, as it does on any close, without
// the wait for the disk that a sync would add to every removal.
func flush(f *os.File) error {
	fd, err := fsys.Dup(int(f.Fd()))
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func closeAll(ledgers []*ledger) {
	for _, l := range ledgers {
		l.file.Close()
	}
}
