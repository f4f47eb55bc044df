// Package jobrecord keeps what the commands of one job must know of each other: what the person
// has been asked, and what they have allowed.
//
// A record matters only while its job runs. One that is lost or unreadable costs a question.
package jobrecord

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	version = 1
	folder  = "jobs"
	maxSize = 1 << 20
	// maxIdle is how long a record stays after its last change.
	maxIdle = 24 * time.Hour
)

// A Record is one job's. While it is open, the job's other commands wait for it.
type Record struct {
	Version int `json:"version"`
	// Asked holds the folder of each of the latest questions, oldest first.
	Asked  []text.Name `json:"asked,omitempty"`
	Grants []Grant     `json:"grants,omitempty"`
	// FullDisks counts the commands that have found the disk nearly full.
	FullDisks int `json:"full_disks,omitempty"`

	file *os.File
}

// A Grant allows the rest of a job in a folder.
type Grant struct {
	Folder text.Name `json:"folder"`
	// Password says that the person has given theirs.
	Password bool      `json:"password,omitempty"`
	Used     time.Time `json:"used"`
}

// places returns where the caller's records may be: the state folder, or else their store in a temporary folder.
func places(c *account.Caller, state func() (string, error)) []string {
	if dir, err := state(); err == nil {
		return []string{dir, store.TemporaryFallback(c)}
	}
	return []string{store.TemporaryFallback(c)}
}

// Exists reports whether the job has a record. It writes nothing.
func Exists(c *account.Caller, id string) bool {
	for _, place := range places(c, c.StatePath) {
		if fsys.Exists(place + "/" + folder + "/" + id) {
			return true
		}
	}
	return false
}

// Open locks and reads the job's record, which it makes if need be. The caller closes it.
func Open(ctx context.Context, c *account.Caller, id string) (r *Record, err error) {
	r = &Record{}
	for _, place := range places(c, c.MakeStateDir) {
		if r.file, err = openIn(c, place, id); err == nil {
			break
		}
	}
	if err == nil {
		err = lock(ctx, r.file)
	}
	if err == nil {
		err = r.read()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func openIn(c *account.Caller, place, id string) (*os.File, error) {
	dir, err := store.MakeFolder(c, place, folder)
	if err != nil {
		return nil, err
	}
	defer fsys.Close(dir)
	if _, err := fsys.LstatAt(dir, id); err != nil {
		removeIdle(dir)
	}
	return store.OpenOwnFile(dir, store.OwnFile{UID: c.ActingUID(), Name: id, Perm: 0o600, Header: `{"version":`}, 0)
}

func removeIdle(dir int) {
	names, _ := fsys.Names(dir)
	for _, name := range names {
		if st, err := fsys.LstatAt(dir, name); err == nil && time.Since(st.Mtime) > maxIdle {
			_ = fsys.Unlink(dir, name)
		}
	}
}

// lock has no time limit, since the holder may be waiting for the person.
func lock(ctx context.Context, f *os.File) error {
	for errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

func (r *Record) read() error {
	data, err := fsys.ReadFresh(r.file, maxSize)
	if err != nil {
		return err
	}
	damaged := json.Unmarshal(data, r) != nil
	if r.Version > version {
		return errors.New("it was written by a newer rmguard")
	}
	if damaged {
		*r = Record{file: r.file}
	}
	r.Version = version
	return nil
}

// Save writes the record in place, which keeps its lock.
func (r *Record) Save() error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if _, err := r.file.WriteAt(data, 0); err != nil {
		return err
	}
	return r.file.Truncate(int64(len(data)))
}

// Close lets the job's next command have the record. It does nothing for nil.
func (r *Record) Close() {
	if r != nil {
		r.file.Close()
	}
}
