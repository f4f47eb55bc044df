package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/access"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	// version is the format of requests and approvals.
	version = 1
	// requestLife is how long a request waits for someone to sign it.
	requestLife = 24 * time.Hour
	// MaxValidity is the longest that an approval can last.
	MaxValidity = 24 * time.Hour
	// skew is how far the clocks of two hosts may differ.
	skew = 10 * time.Minute
)

var errNewer = errors.New("written by a newer rmguard; upgrade this one")

// Request asks for approval of one command. Only Requester.UID is proven, by the
// owner of its file; the rest has to be checked against the disk.
type Request struct {
	Version   int         `json:"version"`
	ID        string      `json:"id"`
	Time      time.Time   `json:"time"`
	Requester Party       `json:"requester"`
	Host      string      `json:"host"`
	Cwd       text.Name   `json:"cwd"`
	Argv      []text.Name `json:"argv"`
	// Env holds the variables that change what the arguments mean.
	Env map[string]text.Name `json:"env,omitempty"`
	// Approvers names the allowed_signers files. It only helps an approver to pick a key.
	Approvers []text.Name `json:"approvers"`
	// Purge is set when the operands lie in the trash, to be deleted for good.
	Purge bool `json:"purge,omitempty"`
	// Store keeps a request from being used again from another store.
	Store    text.Name `json:"store"`
	Plan     string    `json:"plan"`
	Contents string    `json:"contents"`

	// store and file say where it was found, and hash is that of its bytes.
	store, file, hash string
}

// createRequest writes a request to the first store that takes it.
func createRequest(s Subject) (*Request, error) {
	// A store inside a target changes it, so the stores come before the digest.
	for _, path := range s.Stores {
		if fd, err := store.Make(s.Caller, path); err == nil {
			fsys.Close(fd)
		}
	}
	contents, err := contentsDigest(context.Background(), s.Plan)
	if err != nil {
		return nil, err
	}
	r := &Request{
		Version: version, ID: audit.NewID(), Time: time.Now().UTC(), Requester: partyOf(s.Caller), Host: s.Caller.Host,
		Cwd: text.Name(s.Plan.Cwd), Argv: s.words(), Env: map[string]text.Name{},
		Approvers: text.Names(signerFiles(s.Hits)), Plan: s.Plan.Digest(), Contents: contents, Purge: s.Purge,
	}
	for name, value := range s.Env {
		r.Env[name] = text.Name(value)
	}
	var failure error
	for _, path := range s.Stores {
		err := r.saveIn(s, path)
		if err == nil {
			return r, nil
		}
		failure = cmp.Or(failure, fmt.Errorf("%s: %s", text.Word(path), text.Cause(err)))
	}
	return nil, fmt.Errorf("cannot write a request for approval: %w", cmp.Or(failure, errors.New("no shared folder can hold it")))
}

// PurgedPaths returns the places in the trash that the request would delete, if it is for a purge.
func (r *Request) PurgedPaths() []string {
	start := purgeWords()
	if !r.Purge || !slices.Equal(r.Argv[:min(len(start), len(r.Argv))], start) {
		return nil
	}
	return text.Strings(r.Argv[len(start):])
}

// LookupEnv is os.LookupEnv as the requester's command saw it.
func (r *Request) LookupEnv(name string) (string, bool) {
	value, set := r.Env[name]
	return string(value), set
}

func decodeRequest(data []byte) (*Request, error) {
	r := &Request{}
	err := json.Unmarshal(data, r)
	if r.Version > version {
		return nil, fmt.Errorf("format %d, %w", r.Version, errNewer)
	}
	knownTool := len(r.Argv) > 0 && (r.Argv[0] == "rm" || r.Argv[0] == "mv")
	wellFormed := r.Version == version && isID(r.ID) && knownTool
	if err != nil || !wellFormed {
		return nil, errors.New("it is damaged, or no request")
	}
	sum := sha256.Sum256(data)
	r.hash = hex.EncodeToString(sum[:])
	return r, nil
}

func isID(s string) bool {
	return s != "" && len(s) <= 64 && strings.Trim(s, "0123456789abcdefghijklmnopqrstuvwxyz-") == ""
}

// Path returns the argument for rmguard approve that finds the request from anywhere.
func (r *Request) Path() string {
	path := fsys.Join(r.store, requestFolder+"/"+r.ID)
	if r.file != requestFile {
		path += "/" + r.file
	}
	return path
}

// Expires returns when it becomes too late to sign.
func (r *Request) Expires() time.Time { return r.Time.Add(requestLife) }

func (r *Request) isOpen(now time.Time) bool {
	return now.Before(r.Expires()) && r.Time.Before(now.Add(skew))
}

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

func (r *Request) saveIn(s Subject, path string) error {
	requests, err := store.MakeFolder(s.Caller, path, requestFolder)
	if err != nil {
		return err
	}
	defer fsys.Close(requests)
	r.Store, r.store, r.file = text.Name(path), path, requestFile
	mode := uint32(unix.S_ISVTX | 0o777)
	if namesPrivatePaths(s.Plan, store.AudienceOf(fsys.Join(path, requestFolder))) {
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
	if gate, mayList := s.listingGate(path); err == nil && mayList && r.file != requestFile {
		gate.LetRead(dir, access.All, access.Write|access.Search, true)
	}
	if err != nil {
		discard(requests, r.ID, r.Requester.UID)
	}
	return err
}

// listingGate returns the gate of the subject's one tree, if all who pass it may know the request's paths.
func (s Subject) listingGate(storePath string) (gate store.Gate, mayList bool) {
	if len(s.Trees) > 0 {
		gate, mayList = store.GateOf(s.Trees[0], storePath)
	}
	return gate, mayList && !namesPrivatePaths(s.Plan, store.AudienceOf(gate.Path))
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

func namesPrivatePaths(p *effect.Plan, audience *store.Audience) bool {
	secret := func(path string) bool { return path != "" && audience.Visible(path) != path }
	return secret(p.Cwd) || slices.ContainsFunc(p.Effects, func(e effect.Effect) bool { return secret(e.Path) || secret(e.To) })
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
	requests, err := store.OpenFolder(storePath, requestFolder)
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
		requests, err := store.OpenFolder(path, requestFolder)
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
