package record

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

const (
	folder = "backups"
	suffix = ".drill"
	// clockSkew is how far ahead of this machine's clock a record may be dated.
	clockSkew = time.Hour
)

// An opener opens a folder of b's records.
type opener func(caller *account.Caller, b policy.Backup, create bool) (int, error)

// openShared opens the folder in which everyone looks for b's records.
func openShared(caller *account.Caller, b policy.Backup, create bool) (int, error) {
	switch path := fsys.Join(b.Of, reserved.Store); {
	case b.Records == "" && create:
		return store.MakeFolder(caller, path, folder)
	case b.Records == "":
		return store.OpenFolder(path, folder)
	}
	if create && os.Mkdir(b.Records, 0o755) == nil {
		_ = os.Chmod(b.Records, 0o755) // past the umask; Save reports a folder that cannot be used
	}
	return fsys.OpenDir(b.Records)
}

// openOwn opens the caller's own folder, for records that could not be shared.
func openOwn(caller *account.Caller, _ policy.Backup, create bool) (int, error) {
	state := caller.StatePath
	if create {
		state = caller.MakeStateDir
	}
	dir, err := state()
	if err != nil {
		return -1, unix.ENOENT
	}
	if create {
		_ = os.Mkdir(fsys.Join(dir, folder), 0o700) // opening it reports any failure
	}
	return fsys.OpenDir(fsys.Join(dir, folder))
}

// SharedFolder names the folder in which everyone looks for b's records.
func SharedFolder(b policy.Backup) string {
	return cmp.Or(b.Records, fsys.Join(b.Of, reserved.Store+"/"+folder))
}

// trustedOwners lists the accounts whose records of b everyone trusts: those that
// could change the tree or the backup's definition anyway.
func trustedOwners(b policy.Backup) []uint32 {
	uids := []uint32{0}
	for _, path := range []string{b.Of, b.Source.File, b.Records} {
		if st, err := fsys.Follow(path); err == nil {
			uids = append(uids, st.UID)
		}
	}
	return uids
}

// Save stores a record in place of the caller's earlier ones. An error
// means that other people will not use it, though the caller may have a copy.
func Save(caller *account.Caller, b policy.Backup, r Record, keys []Key) error {
	r.Definition = Definition(b)
	st, err := saveIn(openShared, caller, b, r, keys)
	if err != nil {
		_, _ = saveIn(openOwn, caller, b, r, keys)
		return fmt.Errorf("cannot write in %s: %s", text.Quote(SharedFolder(b)), text.Cause(err))
	}
	if !slices.Contains(trustedOwners(b), st.UID) {
		return errors.New("others believe only a record that belongs to root, or to the owner of the live folder, the policy file or the 'records' folder")
	}
	return nil
}

func saveIn(open opener, caller *account.Caller, b policy.Backup, r Record, keys []Key) (fsys.Stat, error) {
	dir, err := open(caller, b, true)
	if err != nil {
		return fsys.Stat{}, err
	}
	defer fsys.Close(dir)
	earlier, _ := fsys.Names(dir)
	// In a sticky folder anyone could take a name that can be foreseen.
	name := fmt.Sprintf("%s.%016x", r.Definition, rand.Uint64())
	f, st, err := fsys.OpenFileAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o644)
	if err != nil {
		return st, err
	}
	err = errors.Join(encode(f, r, keys), f.Chmod(0o644), f.Sync(), f.Close())
	if err == nil {
		err = fsys.Rename(dir, name, dir, name+suffix)
	}
	if err != nil {
		_ = fsys.Unlink(dir, name)
	}
	// Even after a failure, such as a full disk, an earlier pass must not outlive this drill.
	for _, old := range earlier {
		if !strings.HasPrefix(old, r.Definition+".") {
			continue
		}
		was, statErr := fsys.LstatAt(dir, old)
		beingWritten := !strings.HasSuffix(old, suffix) && time.Since(was.Mtime) <= time.Hour
		if statErr == nil && was.UID == st.UID && !beingWritten {
			_ = fsys.Unlink(dir, old)
		}
	}
	return st, err
}

// Found is the latest record of a backup that can be trusted.
type Found struct {
	*Record // nil when there is none
	Keys    []Key
	// UntrustedOwners are the owners of records that were not trusted.
	UntrustedOwners []uint32
}

// Load finds b's latest record, with the keys for the paths rels and all beneath
// them. It writes nothing, and blocks for as long as a mount does.
func Load(caller *account.Caller, b policy.Backup, rels []string, now time.Time) (Found, error) {
	s := search{definition: Definition(b), trusted: append(trustedOwners(b), caller.ActingUID()), now: now}
	openers := []opener{openShared, openOwn}
	if b.Records == "" {
		for _, path := range store.MovedFrom(fsys.Join(b.Of, reserved.Store)) {
			openers = append(openers, func(*account.Caller, policy.Backup, bool) (int, error) { return store.OpenFolder(path, folder) })
		}
	}
	for _, open := range openers {
		if dir, err := open(caller, b, false); err == nil {
			s.scan(dir)
			fsys.Close(dir)
		} else if !errors.Is(err, unix.ENOENT) && s.err == nil {
			s.err = err
		}
	}
	if s.file != nil {
		defer s.file.Close()
	}
	// A record that cannot be read may be a later failure.
	if s.err != nil && (s.Record == nil || s.errTime.After(s.written)) {
		return Found{}, s.err
	}
	var err error
	if s.Record != nil {
		s.Keys, err = readKeys(s.keys, rels)
	}
	return s.Found, err
}

// search keeps the latest record seen so far, open.
type search struct {
	definition string
	trusted    []uint32
	now        time.Time

	Found
	file    *os.File
	keys    *io.SectionReader
	written time.Time

	err     error
	errTime time.Time
}

func (s *search) scan(dir int) {
	names, err := fsys.Names(dir)
	if err != nil {
		s.err = err
	}
	for _, name := range names {
		if !strings.HasPrefix(name, s.definition+".") || !strings.HasSuffix(name, suffix) {
			continue
		}
		if f, st, err := fsys.OpenFileAt(dir, name, unix.O_RDONLY, 0); err == nil {
			if unused := s.consider(f, st); unused != nil {
				unused.Close()
			}
		}
	}
}

// consider keeps f if it is the latest so far, and returns the file that is no longer needed.
func (s *search) consider(f *os.File, st fsys.Stat) *os.File {
	if !slices.Contains(s.trusted, st.UID) || st.Mode&0o022 != 0 {
		s.UntrustedOwners = append(s.UntrustedOwners, st.UID)
		return f
	}
	r, keys, err := decode(f, st.Size)
	if err == nil && r.Time.After(s.now.Add(clockSkew)) {
		err = errors.New("it is dated in the future")
	}
	if err != nil {
		if st.Mtime.After(s.errTime) {
			s.err, s.errTime = err, st.Mtime
		}
	} else if r.Definition == s.definition && (s.Record == nil || r.Time.After(s.Time)) {
		s.Record, s.keys, s.written = r, keys, st.Mtime
		s.file, f = f, s.file
	}
	return f
}
