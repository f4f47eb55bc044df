package auth

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// Pending returns the requests in the stores that can still be signed, oldest first.
func Pending(stores []string) []*Request {
	now := time.Now()
	recent := requestsIn(stores, func(folder fsys.Stat) bool { return now.Sub(folder.Mtime) < requestLife+skew })
	return slices.DeleteFunc(recent, func(r *Request) bool { return !r.isOpen(now) })
}

// ErrNoRequest says that a name stands for no request.
var ErrNoRequest = errors.New("there is no such request")

// Open reads the request that name stands for: its path, or its id in one of the stores.
func Open(name string, stores func() []string) (*Request, error) {
	paths := []string{name}
	if isID(name) {
		for _, path := range stores() {
			paths = append(paths, fsys.Join(path, requestFolder+"/"+name))
		}
	}
	for _, path := range paths {
		r, err := openPath(path)
		if err == nil {
			return r, nil
		}
		if !errors.Is(err, unix.ENOENT) {
			return nil, fmt.Errorf("cannot approve %s: %s", text.Quote(name), text.Cause(err))
		}
	}
	return nil, fmt.Errorf("cannot approve %s: %w; 'rmguard approve' lists those that wait", text.Quote(name), ErrNoRequest)
}

func openPath(path string) (*Request, error) {
	dir, id := fsys.Split(path)
	file := ""
	if strings.HasSuffix(id, ".json") {
		file = id
		dir, id = fsys.Split(dir)
	}
	dir, err := fsys.Resolve(dir)
	if err != nil {
		return nil, err
	}
	storePath, folder := fsys.Split(dir)
	if folder != requestFolder || !isID(id) {
		return nil, unix.ENOENT
	}
	requests, err := store.OpenFolder(storePath, requestFolder, false)
	if err != nil {
		return nil, err
	}
	defer fsys.Close(requests)
	return load(storePath, requests, id, file)
}

// load reads a request that has not been used. An empty file name means whichever is there.
func load(storePath string, requests int, id, file string) (*Request, error) {
	if _, err := fsys.LstatAt(requests, id+usedSuffix); err == nil {
		return nil, errUsed
	}
	dir, err := fsys.OpenPathAt(requests, id)
	if err != nil {
		return nil, err
	}
	defer fsys.Close(dir)
	folder, err := fsys.Fstat(dir)
	if err != nil {
		return nil, err
	}
	if file == "" {
		if file, err = findRequestFile(dir, folder.UID); err != nil {
			return nil, err
		}
	}
	data, st, err := readRecord(dir, file, maxRequest)
	if err != nil {
		return nil, err
	}
	r, err := decodeRequest(data)
	if err != nil {
		return nil, err
	}
	if r.ID != id || st.UID != folder.UID || !store.WrittenOnlyBy(st, r.Requester.UID) {
		return nil, errors.New("it was not written there by the person it names")
	}
	r.store, r.file = storePath, file
	return r, nil
}

func findRequestFile(dir int, owner uint32) (string, error) {
	names, err := fsys.NamesAt(dir, ".")
	for _, name := range names {
		if st, err := fsys.LstatAt(dir, name); err == nil && st.UID == owner && strings.HasPrefix(name, requestPrefix) {
			return name, nil
		}
	}
	return "", cmp.Or[error](err, unix.ENOENT)
}

// requestsIn returns the unused requests in the stores whose folders pass wanted, oldest first.
func requestsIn(stores []string, wanted func(folder fsys.Stat) bool) []*Request {
	var found []*Request
	eachEntry(stores, func(path string, requests int, name string, st fsys.Stat) {
		if st.IsDir() && wanted(st) {
			if r, err := load(path, requests, name, ""); err == nil {
				found = append(found, r)
			}
		}
	})
	slices.SortStableFunc(found, func(a, b *Request) int { return a.Time.Compare(b.Time) })
	return found
}

func eachEntry(stores []string, visit func(path string, requests int, name string, st fsys.Stat)) {
	for _, path := range slices.Compact(slices.Sorted(slices.Values(stores))) {
		requests, err := store.OpenFolder(path, requestFolder, false)
		if err != nil {
			continue
		}
		names, _ := fsys.Names(requests)
		for _, name := range names {
			if st, err := fsys.LstatAt(requests, name); err == nil {
				visit(path, requests, name, st)
			}
		}
		fsys.Close(requests)
	}
}
