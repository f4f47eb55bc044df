package budget

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

const (
	// ledgerFolder holds the ledgers, in a store and in the state folder.
	ledgerFolder = "budget"
	// lockTimeout is how long a locked ledger may stay unchanged before its holder is taken to be stopped.
	lockTimeout = 20 * time.Second
)

var errBusy = errors.New("another of your commands holds it; is one stopped?")

// lockAll locks and reads the caller's ledgers, always in the same order. It
// passes over a place that cannot hold one, as long as another can.
func lockAll(stores []string) ([]*ledger, error) {
	places := slices.Sorted(slices.Values(stores))
	state, unusable := account.Self().MakeStateDir()
	if unusable == nil {
		places = slices.Insert(places, 0, state)
	}
	var ledgers []*ledger
	for _, place := range places {
		l := &ledger{path: fsys.Join(place, ledgerFolder)}
		err := l.open(place)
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
func (l *ledger) open(place string) (err error) {
	for range 5 {
		if err = l.openOnce(place); !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESTALE) {
			break
		}
		dir, _ := fsys.Split(place)
		fsys.Refresh(dir)
	}
	return err
}

func (l *ledger) openOnce(place string) error {
	dir, err := store.OpenFolder(place, ledgerFolder, true)
	if err != nil {
		return err
	}
	defer fsys.Close(dir)
	l.file, err = store.OpenOwnFile(dir, store.PrivateFile{Name: strconv.Itoa(os.Geteuid()) + ".jsonl", Perm: 0o600, Header: header}, 0)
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
