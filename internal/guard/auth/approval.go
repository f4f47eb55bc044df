package auth

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	approvalPrefix = "approval-"
	maxApproval    = 16 << 10
	// maxPerSigner is how many of one account's newest approvals are checked.
	// Each check starts programs, and anyone can add files to a request.
	maxPerSigner = 8
)

// ErrOwnRequest refuses an approval by the person who asked for it.
var ErrOwnRequest = errors.New("nobody can approve their own request")

// statement is what an approver signs.
type statement struct {
	Version int `json:"version"`
	// Request is the SHA-256 of the request's file, which names the requester and the plan.
	Request  string    `json:"request"`
	Approver Party     `json:"approver"`
	Time     time.Time `json:"time"`
	Expires  time.Time `json:"expires"`
}

// signedApproval is an approval file: a statement on one line, then its signature.
type signedApproval struct {
	statement
	message, signature []byte
	owner              uint32
}

func decodeApproval(data []byte) (signedApproval, error) {
	end := bytes.IndexByte(data, '\n') + 1
	c := signedApproval{message: data[:end], signature: data[end:]}
	err := json.Unmarshal(c.message, &c.statement)
	if c.Version > version {
		return signedApproval{}, fmt.Errorf("format %d, %w", c.Version, errNewer)
	}
	if err != nil || c.Version != version || !bytes.HasPrefix(c.signature, []byte(signatureStart)) {
		return signedApproval{}, errors.New("it is damaged")
	}
	return c, nil
}

// validate checks all that can be checked without the signature.
func (c signedApproval) validate(r *Request, now time.Time) error {
	switch {
	case c.Request != r.hash:
		return errors.New("it was given for another request")
	case r.Requester.overlaps(c.Approver) || r.Requester.includes(c.owner):
		return ErrOwnRequest
	case !now.Before(c.Expires):
		return errors.New("it expired " + text.Ago(c.Expires, now))
	case c.Expires.After(now.Add(MaxValidity+skew)) || c.Expires.After(r.Expires().Add(MaxValidity+skew)):
		return errors.New("it lasts longer than an approval may; is a clock wrong?")
	}
	return nil
}

// signer returns the name under which an allowed_signers file vouches for c.
func (c signedApproval) signer(list string, requester Party) (string, error) {
	principals, err := principalsOf(list, c.signature)
	if err != nil {
		return "", err
	}
	// ssh-keygen reports one line of the file only, and another may give the same key to the requester.
	if slices.ContainsFunc(slices.Concat(principals, principalsSharingKey(list, principals)), requester.hasPrincipal) ||
		slices.ContainsFunc(requester.names(), func(name string) bool { return verify(list, name, c) }) {
		return "", fmt.Errorf("%w, and the key is the requester's", ErrOwnRequest)
	}
	for _, principal := range principals {
		if verify(list, principal, c) {
			if by := c.Approver.String(); by != principal {
				principal += " (" + by + ")"
			}
			return principal, nil
		}
	}
	return "", errors.New("its signature does not verify")
}

// approvals returns the approvals that fit the request, newest first, and why others do not.
func (r *Request) approvals(now time.Time) (fitting []signedApproval, rejected []string) {
	dir, err := r.openFolder()
	if err != nil {
		return nil, nil
	}
	defer fsys.Close(dir)
	names, _ := fsys.NamesAt(dir, ".")
	slices.Sort(names)
	read := map[uint32]int{}
	for _, name := range slices.Backward(names) {
		if !strings.HasPrefix(name, approvalPrefix) {
			continue
		}
		data, st, err := readRecord(dir, name, maxApproval)
		if read[st.UID]++; err != nil || read[st.UID] > maxPerSigner {
			continue
		}
		c, err := decodeApproval(data)
		if c.owner = st.UID; err == nil {
			err = c.validate(r, now)
		}
		if err != nil {
			rejected = append(rejected, c.rejection(err))
			continue
		}
		fitting = append(fitting, c)
	}
	return fitting, rejected
}

func (c signedApproval) rejection(err error) string {
	var by Party
	by.UID = c.owner
	return fmt.Sprintf("The approval by %s does not count: %v.", by, err)
}

func (r *Request) openFolder() (int, error) {
	requests, err := store.OpenFolder(r.store, requestFolder)
	if err != nil {
		return -1, err
	}
	defer fsys.Close(requests)
	return fsys.OpenPathAt(requests, r.ID)
}
