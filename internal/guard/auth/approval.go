package auth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/account"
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
	a := signedApproval{message: data[:end], signature: data[end:]}
	err := json.Unmarshal(a.message, &a.statement)
	if a.Version > version {
		return signedApproval{}, fmt.Errorf("format %d, %w", a.Version, errNewer)
	}
	if err != nil || a.Version != version || !bytes.HasPrefix(a.signature, []byte(signatureStart)) {
		return signedApproval{}, errors.New("it is damaged")
	}
	return a, nil
}

// validate checks all that can be checked without the signature.
func (a signedApproval) validate(r *Request, now time.Time) error {
	switch {
	case a.Request != r.hash:
		return errors.New("it was given for another request")
	case r.Requester.overlaps(a.Approver) || r.Requester.includes(a.owner):
		return ErrOwnRequest
	case !now.Before(a.Expires):
		return errors.New("it expired " + text.Ago(a.Expires, now))
	case a.Expires.After(now.Add(MaxValidity+skew)) || a.Expires.After(r.Expires().Add(MaxValidity+skew)):
		return errors.New("it lasts longer than an approval may; is a clock wrong?")
	}
	return nil
}

// signer returns the name under which an allowed_signers file vouches for the approval.
func (a signedApproval) signer(list string, requester Party) (string, error) {
	principals, err := principalsOf(list, a.signature)
	if err != nil {
		return "", err
	}
	// ssh-keygen reports one line of the file only, and another may give the same key to the requester.
	if slices.ContainsFunc(slices.Concat(principals, principalsSharingKey(list, principals)), requester.hasPrincipal) ||
		slices.ContainsFunc(requester.names(), func(name string) bool { return verify(list, name, a) }) {
		return "", fmt.Errorf("%w, and the key is the requester's", ErrOwnRequest)
	}
	for _, principal := range principals {
		if verify(list, principal, a) {
			if by := a.Approver.String(); by != principal {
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
		a, err := decodeApproval(data)
		if a.owner = st.UID; err == nil {
			err = a.validate(r, now)
		}
		if err != nil {
			rejected = append(rejected, a.rejection(err))
			continue
		}
		fitting = append(fitting, a)
	}
	return fitting, rejected
}

func (a signedApproval) rejection(err error) string {
	return fmt.Sprintf("The approval by %s does not count: %v.", text.Safe(account.UserName(a.owner)), err)
}

func (r *Request) openFolder() (int, error) {
	requests, err := store.OpenFolder(r.store, requestFolder)
	if err != nil {
		return -1, err
	}
	defer fsys.Close(requests)
	return fsys.OpenPathAt(requests, r.ID)
}

// Review is a request in the hands of someone who may sign it.
type Review struct {
	// Unseen says that the request is to purge files that the caller cannot see.
	Unseen bool

	caller  *account.Caller
	request *Request
	plan    *effect.Plan
	lists   []string
	keys    []key
}

// CheckSignable refuses a request that the caller could not sign, whatever it asks.
func (r *Request) CheckSignable(c *account.Caller) error {
	switch {
	case r.Requester.overlaps(partyOf(c)):
		return fmt.Errorf("%w: %s asked, and you are %s", ErrOwnRequest, r.Requester, partyOf(c))
	case !r.isOpen(time.Now()):
		return fmt.Errorf("the request has expired; %s has to run the command again", r.Requester)
	}
	return canRunKeygen(c)
}

// Review checks the request against p, the caller's own plan of its command, and
// finds the keys to sign with: keyFile, or else those of the caller's that are listed.
func (r *Request) Review(ctx context.Context, c *account.Caller, p *effect.Plan, keyFile string) (*Review, error) {
	if err := r.CheckSignable(c); err != nil {
		return nil, err
	}
	// Only its owner and root can look into a trash. The check on use binds the approval all the same.
	unseen := len(p.Effects) < len(r.PurgedPaths())
	err := r.matches(ctx, p)
	if err != nil && !unseen {
		return nil, err
	}
	// The requester's own policy may hold a rule that the caller's lacks.
	lists := slices.Concat(signerFiles(p.Hits()), text.Strings(r.Approvers[:min(len(r.Approvers), maxNamed)]))
	v := &Review{Unseen: unseen, caller: c, request: r, plan: p, lists: slices.Compact(slices.Sorted(slices.Values(lists))), keys: []key{{file: keyFile}}}
	if keyFile != "" {
		return v, nil
	}
	v.keys, err = listedKeys(ctx, c, v.lists)
	return v, err
}

// matches checks that the request is about the files of p, as they are now.
func (r *Request) matches(ctx context.Context, p *effect.Plan) error {
	if p.Digest() != r.Plan {
		return fmt.Errorf("the command would not touch the files that %s asked about\n"+
			"Either they have changed, and it has to be run again, or they are not at the same paths for you as on %s",
			r.Requester, text.Word(r.Host))
	}
	// This only spares the approver a vain signature. The check that counts is made on use.
	contents, err := contentsDigest(ctx, p)
	if err != nil {
		return err
	}
	if contents != r.Contents && !strings.Contains(contents+r.Contents, partialSuffix) {
		return fmt.Errorf("%w; %s has to run the command again", errChanged, r.Requester)
	}
	return nil
}

// Sign approves the request for a time, and returns the names that it was signed under.
// What ssh-keygen has to say goes to messages.
func (v *Review) Sign(ctx context.Context, validity time.Duration, messages io.Writer) ([]string, error) {
	if err := v.request.CheckSignable(v.caller); err != nil {
		return nil, err
	}
	var names []string
	var failure error
	for _, k := range v.keys {
		name, err := v.signWith(ctx, k, validity, messages)
		if failure = cmp.Or(failure, err); err == nil {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, failure
	}
	return slices.Compact(names), nil
}

func (v *Review) signWith(ctx context.Context, k key, validity time.Duration, messages io.Writer) (string, error) {
	now := time.Now().UTC()
	a := signedApproval{statement: statement{version, v.request.hash, partyOf(v.caller), now, now.Add(validity)}}
	line, err := json.Marshal(a.statement)
	if err != nil {
		return "", err
	}
	a.message = append(line, '\n')
	if a.signature, err = k.sign(ctx, v.caller, a.message, messages); err != nil {
		return "", err
	}
	name, err := v.listedName(a)
	if err != nil {
		return "", fmt.Errorf("this approval would not count: %w", err)
	}
	dir, err := v.request.openFolder()
	if err == nil {
		defer fsys.Close(dir)
		err = create(dir, approvalPrefix+audit.NewID(), slices.Concat(a.message, a.signature))
	}
	if err != nil {
		return "", fmt.Errorf("cannot write the approval: %s", text.Cause(err))
	}
	return name, nil
}

// listedName returns the name that one of the lists gives to the signer.
func (v *Review) listedName(a signedApproval) (name string, err error) {
	err = errNotListed
	for _, list := range v.lists {
		// This also keeps ssh-keygen away from a FIFO that a request names.
		if _, err = readSigners(list); err != nil {
			continue
		}
		if name, err = a.signer(list, v.request.Requester); err == nil || errors.Is(err, ErrOwnRequest) {
			break
		}
	}
	return name, err
}

// Log records the approver's answer in the log of the request's store.
func (v *Review) Log(e audit.Event) error {
	e.Targets, e.Trees = audit.TargetsOf(v.plan.Effects), audit.TreesOf(v.plan.Hits())
	e.Operation = v.request.ID
	e.Reason = "asked for by " + v.request.Requester.String()
	return audit.Write(v.caller, e, []string{v.request.store})
}
