package auth

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// maxNamed is how many approvers a message names.
const maxNamed = 12

var (
	errUsed    = errors.New("its approval has been used, and works only once")
	errChanged = errors.New("the files have changed since approval was asked for")
)

// A Subject is what the caller needs approval for.
type Subject struct {
	Caller *account.Caller
	Plan   *effect.Plan
	// Argv and Env let an approver plan the command for themselves. They do not count for a purge.
	Argv []string
	Env  map[string]string
	// Purge says that the plan deletes from the trash.
	Purge bool
	// Hits are the rules to satisfy. Only those that ask for approval count.
	Hits []policy.Hit
	// Stores are where a request is written, and OldStores where else one may lie.
	Stores, OldStores []string
	// Trees hold the files, and decide who may read the request.
	Trees []string
}

// purgeWords start the command under which a purge is stored. The places in the trash follow.
func purgeWords() []text.Name { return []text.Name{"rm", "-r", "--"} }

// words returns the command as a request stores it.
func (s Subject) words() []text.Name {
	if !s.Purge {
		return text.Names(s.Argv)
	}
	words := purgeWords()
	for _, e := range s.Plan.Effects {
		words = append(words, text.Name(e.Path))
	}
	return words
}

// Grant is the approval of one command by every rule that asks for one.
type Grant struct {
	// Request is the id of the request.
	Request   string
	Approvers []string

	request *Request
	plan    *effect.Plan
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
	lines := append([]string{"this needs a second person's approval"}, e.Notes...)
	lines = append(lines,
		"Ask "+strings.Join(groups, ", and also ")+" to run:",
		"  rmguard approve "+text.Word(e.Request.Path()),
		"Then run the same command again.")
	return strings.Join(lines, "\n")
}

// Approval returns the grant for the subject. If there is none yet, it
// makes sure that a request waits in one of the stores, and returns a *PendingError.
func Approval(sub Subject) (*Grant, error) {
	lists := signerFiles(sub.Hits)
	if len(lists) == 0 {
		return nil, errors.New("no rule names approvers for this")
	}
	if err := canRunKeygen(sub.Caller); err != nil {
		return nil, fmt.Errorf("cannot check an approval: %w", err)
	}
	me := partyOf(sub.Caller)
	removeExpired(sub.Stores, me.UID, time.Now())
	s, err := search(sub)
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
		if pending.Request, err = createRequest(sub); err != nil {
			return nil, err
		}
	}
	return nil, pending
}

// HasApproval reports whether Approval would return a grant. It writes nothing.
func HasApproval(sub Subject) bool {
	s, _ := search(sub)
	return s.grant != nil
}

// searchResult is how far the caller's requests for one plan have got.
type searchResult struct {
	grant   *Grant
	waiting *Request
	missing []string // the lists that have not signed waiting
	notes   []string
}

func search(sub Subject) (searchResult, error) {
	p, lists, words := sub.Plan, signerFiles(sub.Hits), sub.words()
	s := searchResult{missing: lists}
	me, now, digest, contents := partyOf(sub.Caller), time.Now(), p.Digest(), ""
	for _, r := range requestsIn(slices.Concat(sub.Stores, sub.OldStores), func(folder fsys.Stat) bool { return store.OwnedBy(folder, me.UID) }) {
		sameCommand := slices.Equal(r.Argv, words) && r.Purge == sub.Purge
		if !r.Requester.is(me) || string(r.Store) != r.store || !sameCommand {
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
			return searchResult{grant: grant}, nil
		}
		if r.isOpen(now) && (s.waiting == nil || len(missing) < len(s.missing)) {
			s = searchResult{waiting: r, missing: missing, notes: notes}
		} else if s.waiting == nil {
			s.notes = []string{"An earlier request has expired."}
		}
	}
	return s, nil
}

// findSigners looks for a signer from each list.
func (r *Request) findSigners(lists []string, now time.Time) (g *Grant, missing, notes []string) {
	g = &Grant{Request: r.ID, request: r, expires: now.Add(MaxValidity + skew)}
	approvals, notes := r.approvals(now)
	missing = slices.Clone(lists)
	for _, a := range approvals {
		var failure error
		before := len(missing)
		missing = slices.DeleteFunc(missing, func(list string) bool {
			name, err := a.signer(list, r.Requester)
			if err != nil {
				failure = err
			} else if !slices.Contains(g.Approvers, name) {
				g.Approvers = append(g.Approvers, name)
			}
			return err == nil
		})
		if len(missing) < before && a.Expires.Before(g.expires) {
			g.expires = a.Expires
		} else if len(missing) == before && failure != nil {
			notes = append(notes, a.rejection(failure))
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
	requests, err := store.OpenFolder(r.store, requestFolder)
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

// partialSuffix ends the digest of someone who could not read everything. It differs from other people's.
const partialSuffix = "-partial"

// contentsDigest identifies the state of everything that a plan would take.
// Nobody can set a change time back, and moving a file to the trash and out again
// advances it, so a digest that has once changed never returns. That is what
// stops a replay from copies of the records.
func contentsDigest(ctx context.Context, p *effect.Plan) (string, error) {
	var mu sync.Mutex
	var sum [2]uint64
	var suffix string
	// The files' hashes are added up, so that the order of a parallel walk does not matter.
	add := func(name string, st fsys.Stat) {
		hash := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%d/%d", name, st.Ino, st.Size, st.Ctime.UnixNano()))
		mu.Lock()
		defer mu.Unlock()
		for i := range sum {
			sum[i] += binary.LittleEndian.Uint64(hash[8*i:])
		}
	}
	var roots []string
	for _, e := range p.Effects {
		// Making the store may have changed a target since it was planned.
		if st, err := fsys.Lstat(e.Path); err == nil && st.IsDir() {
			roots = append(roots, e.Path)
		} else {
			add(e.Path, st)
		}
	}
	err := walk.Walk(ctx, roots, walk.Visitor[struct{}]{
		Enter: func(d *walk.Dir[struct{}]) bool {
			if reserved.IsName(d.Name) {
				return false
			}
			add(d.Name, d.Stat)
			return true
		},
		Entries: func(_ *walk.Dir[struct{}], entries []walk.Entry) {
			for _, e := range entries {
				if !reserved.IsName(e.Name) {
					add(e.Name, e.Stat)
				}
			}
		},
		Error: func(*walk.Dir[struct{}], string, error) {
			mu.Lock()
			defer mu.Unlock()
			suffix = partialSuffix
		},
	})
	return fmt.Sprintf("%016x%016x%s", sum[0], sum[1], suffix), err
}
