package auth

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// A store's requestFolder holds a folder for each request, named by its id, and
// a file ID.used for each that has been used. Anyone who can reach a request
// can add an approval to it, since an approver need not be able to write the tree.
const (
	requestFolder = "requests"
	requestPrefix = "request"
	requestFile   = requestPrefix + ".json"
	usedSuffix    = ".used"
	// maxRequest is above what the longest command line takes when every byte is escaped.
	maxRequest = 48 << 20
)

// save writes the request to the first store that takes it.
func (r *Request) save(p *plan.Plan, stores []string) error {
	var failure error
	for _, path := range stores {
		err := r.saveIn(p, path)
		if err == nil {
			return nil
		}
		failure = cmp.Or(failure, fmt.Errorf("%s: %s", text.Word(path), text.Cause(err)))
	}
	return fmt.Errorf("cannot write a request for approval: %w", cmp.Or(failure, errors.New("no shared folder can hold it")))
}

func (r *Request) saveIn(p *plan.Plan, path string) error {
	requests, err := store.OpenFolder(path, requestFolder, true)
	if err != nil {
		return err
	}
	defer fsys.Close(requests)
	r.Store, r.store, r.file = text.Name(path), path, requestFile
	mode := uint32(unix.S_ISVTX | 0o777)
	if namesPrivatePaths(p, store.AudienceOf(fsys.Join(path, requestFolder))) {
		// Only those who are given the file's name can read it.
		if r.file, err = secretName(); err != nil {
			return err
		}
		mode = unix.S_ISVTX | 0o733
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := unix.Mkdirat(requests, r.ID, 0o700); err != nil {
		return err
	}
	dir, err := openOwnFolder(requests, r.ID, r.Requester.UID)
	if err != nil {
		return err
	}
	defer fsys.Close(dir)
	if err = create(dir, r.file, append(data, '\n')); err == nil {
		err = unix.Fchmod(dir, mode)
	}
	if err != nil {
		discard(requests, r.ID, r.Requester.UID)
	}
	return err
}

// secretName does without crypto/rand, whose set-up every rm would pay for.
func secretName() (string, error) {
	f, err := os.Open("/dev/urandom")
	if err != nil {
		return "", err
	}
	defer f.Close()
	secret := make([]byte, 12)
	_, err = io.ReadFull(f, secret)
	return fmt.Sprintf("%s-%x.json", requestPrefix, secret), err
}

func namesPrivatePaths(p *plan.Plan, audience *store.Audience) bool {
	secret := func(path string) bool { return path != "" && audience.Visible(path) != path }
	return secret(p.Cwd) || slices.ContainsFunc(p.Effects, func(e plan.Effect) bool { return secret(e.Path) || secret(e.To) })
}

// openOwnFolder opens a request's folder, unless someone has put another in its place.
func openOwnFolder(requests int, id string, uid uint32) (int, error) {
	dir, err := fsys.OpenDirAt(requests, id)
	if err != nil {
		return -1, err
	}
	st, err := fsys.Fstat(dir)
	if err != nil || !store.OwnedBy(st, uid) {
		fsys.Close(dir)
		return -1, cmp.Or[error](err, unix.EPERM)
	}
	return dir, nil
}

// create writes a new file that everyone may read.
func create(dir int, name string, data []byte) error {
	f, _, err := fsys.OpenFileAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_ = f.Chmod(0o644) // undoes the umask, where the file system has modes
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = fsys.Unlink(dir, name)
	}
	return err
}

// readRecord reads a regular file of at most limit bytes.
func readRecord(dir int, name string, limit int64) ([]byte, fsys.Stat, error) {
	f, st, err := fsys.OpenFileAt(dir, name, unix.O_RDONLY, 0)
	if err != nil {
		return nil, st, err
	}
	defer f.Close()
	if st.Size > limit {
		return nil, st, unix.EFBIG
	}
	data, err := io.ReadAll(io.LimitReader(f, limit))
	return data, st, err
}

// removeExpired removes the caller's records that are too old to matter.
func removeExpired(stores []string, uid uint32, now time.Time) {
	eachEntry(stores, func(_ string, requests int, name string, st fsys.Stat) {
		id, marker := strings.CutSuffix(name, usedSuffix)
		switch {
		case !isID(id) || !store.OwnedBy(st, uid) || now.Sub(st.Mtime) < requestLife+MaxValidity+skew:
		case marker && st.Size == 0:
			_ = fsys.Unlink(requests, name)
		case st.IsDir():
			discard(requests, id, uid)
		}
	})
}

// discard removes a request's folder, as far as it holds what belongs there.
func discard(requests int, id string, uid uint32) {
	dir, err := openOwnFolder(requests, id, uid)
	if err != nil {
		return
	}
	defer fsys.Close(dir)
	names, _ := fsys.Names(dir)
	for _, name := range names {
		if strings.HasPrefix(name, requestPrefix) || strings.HasPrefix(name, approvalPrefix) {
			_ = fsys.Unlink(dir, name)
		}
	}
	_ = fsys.Rmdir(requests, id)
}
