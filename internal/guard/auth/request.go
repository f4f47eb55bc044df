package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/store/audit"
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

func newRequest(s Subject, contents string) *Request {
	r := &Request{
		Version: version, ID: audit.NewID(), Time: time.Now().UTC(), Requester: partyOf(s.Caller), Host: s.Caller.Host,
		Cwd: text.Name(s.Plan.Cwd), Argv: s.words(), Env: map[string]text.Name{},
		Approvers: text.Names(signerFiles(s.Hits)), Plan: s.Plan.Digest(), Contents: contents, Purge: s.Purge,
	}
	for name, value := range s.Env {
		r.Env[name] = text.Name(value)
	}
	return r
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
