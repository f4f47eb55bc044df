package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// maxNamed is how many approvers a message names.
const maxNamed = 12

var (
	errUsed    = errors.New("its approval has been used, and works only once")
	errChanged = errors.New("the files have changed since approval was asked for")
)

// Grant is the approval of one command by every rule that asks for one.
type Grant struct {
	// Request is the id of the request.
	Request   string
	Approvers []string

	request *Request
	plan    *plan.Plan
	expires time.Time
}

// PendingError says that a request waits for approval.
type PendingError struct {
	Request *Request
	// Ask holds, for each list of approvers that has not yet signed, who is on it.
	Ask [][]string
	// Notes says why earlier requests and approvals do not count.
	Notes []string
}

func (e *PendingError) Error() string {
	var groups []string
	for _, names := range e.Ask {
		group := text.Safe(strings.Join(names[:min(len(names), maxNamed)], ", "))
		if len(names) > maxNamed {
			group += ", ..."
		}
		if len(names) > 1 {
			group = "one of " + group
		}
		groups = append(groups, group)
	}
	return strings.Join(slices.Concat(
		[]string{"this needs a second person's approval"},
		e.Notes,
		[]string{
			"Ask " + strings.Join(groups, ", and also ") + " to run:",
			"  rmguard approve " + text.Word(e.Request.Path()),
			"Then run the same command again.",
		}), "\n")
}

// Approval returns the grant for the caller's plan. If there is none yet, it
// makes sure that a request waits in one of the stores, and returns a *PendingError.
// Of the hits, only those whose rule asks for approval count.
func Approval(p *plan.Plan, hits []policy.Hit, stores []string) (*Grant, error) {
	lists := signerFiles(hits)
	if len(lists) == 0 {
		return nil, errors.New("no rule names approvers for this")
	}
	if err := canRunKeygen(); err != nil {
		return nil, fmt.Errorf("cannot check an approval: %w", err)
	}
	me := caller()
	removeExpired(stores, me.UID, time.Now())
	s, err := search(p, lists, stores)
	if err != nil || s.grant != nil {
		return s.grant, err
	}
	pending := &PendingError{Request: s.waiting, Notes: slices.Compact(s.notes)}
	for _, list := range s.missing {
		names, err := candidates(list, me)
		if err != nil {
			return nil, err
		}
		pending.Ask = append(pending.Ask, names)
	}
	if pending.Request == nil {
		if pending.Request, err = createRequest(p, lists, stores); err != nil {
			return nil, err
		}
	}
	return nil, pending
}

// HasApproval reports whether Approval would return a grant. It writes nothing.
func HasApproval(p *plan.Plan, hits []policy.Hit, stores []string) bool {
	s, _ := search(p, signerFiles(hits), stores)
	return s.grant != nil
}

func createRequest(p *plan.Plan, lists, stores []string) (*Request, error) {
	// A store inside a target changes it, so the stores come before the digest.
	for _, path := range stores {
		if fd, err := store.Open(path, true); err == nil {
			fsys.Close(fd)
		}
	}
	contents, err := contentsDigest(context.Background(), p)
	if err != nil {
		return nil, err
	}
	r := newRequest(p, contents, lists)
	return r, r.save(p, stores)
}

// progress is how far the caller's requests for one plan have got.
type progress struct {
	grant   *Grant
	waiting *Request
	missing []string // the lists that have not signed waiting
	notes   []string
}

func search(p *plan.Plan, lists, stores []string) (progress, error) {
	s := progress{missing: lists}
	me, now, digest, contents := caller(), time.Now(), p.Digest(), ""
	words := text.Names(append([]string{p.Command.Tool}, p.Command.Args...))
	for _, r := range requestsIn(stores, func(folder fsys.Stat) bool { return store.OwnedBy(folder, me.UID) }) {
		if !r.Requester.is(me) || string(r.Store) != r.store || !slices.Equal(r.Argv, words) || r.Purge != isPurge(p) {
			continue
		}
		if r.Plan == digest && contents == "" {
			var err error
			if contents, err = contentsDigest(context.Background(), p); err != nil {
				return s, err
			}
		}
		if r.Plan != digest || r.Contents != contents {
			if s.waiting == nil && string(r.Cwd) == p.Cwd {
				s.notes = []string{"An earlier request no longer counts: " + errChanged.Error() + "."}
			}
			continue
		}
		grant, missing, notes := r.findSigners(lists, now)
		if len(missing) == 0 && len(lists) > 0 {
			grant.plan = p
			return progress{grant: grant}, nil
		}
		if r.isOpen(now) && (s.waiting == nil || len(missing) < len(s.missing)) {
			s = progress{waiting: r, missing: missing, notes: notes}
		} else if s.waiting == nil {
			s.notes = []string{"An earlier request has expired."}
		}
	}
	return s, nil
}

// findSigners looks for a signer from each list.
func (r *Request) findSigners(lists []string, now time.Time) (g *Grant, missing, notes []string) {
	g = &Grant{Request: r.ID, request: r, expires: now.Add(MaxValidity + skew)}
	consents, notes := r.approvals(now)
	missing = slices.Clone(lists)
	for _, c := range consents {
		var failure error
		before := len(missing)
		missing = slices.DeleteFunc(missing, func(list string) bool {
			name, err := c.signer(list, r.Requester)
			if err != nil {
				failure = err
			} else if !slices.Contains(g.Approvers, name) {
				g.Approvers = append(g.Approvers, name)
			}
			return err == nil
		})
		if len(missing) < before && c.Expires.Before(g.expires) {
			g.expires = c.Expires
		} else if len(missing) == before && failure != nil {
			notes = append(notes, c.rejection(failure))
		}
	}
	slices.Sort(g.Approvers)
	return g, missing, notes
}

// Use spends the grant. Of all the processes that hold it, one succeeds. Call
// it last before acting: it also checks that the grant still holds.
func (g *Grant) Use() error {
	r := g.request
	contents, err := contentsDigest(context.Background(), g.plan)
	switch {
	case err != nil:
		return err
	case contents != r.Contents:
		return errChanged
	case !time.Now().Before(g.expires):
		return errors.New("the approval has expired")
	}
	requests, err := store.OpenFolder(r.store, requestFolder, false)
	if err == nil {
		defer fsys.Close(requests)
		// O_EXCL is atomic between NFS clients too.
		err = create(requests, r.ID+usedSuffix, nil)
	}
	if errors.Is(err, unix.EEXIST) {
		return errUsed
	} else if err != nil {
		return fmt.Errorf("cannot mark the approval as used: %s", text.Cause(err))
	}
	discard(requests, r.ID, r.Requester.UID)
	return nil
}
