// Package audit records every guarded command, and answers who removed what.
//
// An event goes to the caller's own log, to the log of each tree's store, and
// to syslog. A log file has one owner and one writing host, because appends
// from two NFS clients overwrite each other. A reader believes an event only
// from a file that nobody but its uid could have written, and a file that
// colleagues can read holds no name that they could not list for themselves.
package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// version is the format of the events that this program writes.
const version = 1

// Outcome is how a command ended.
type Outcome string

// The outcomes. Failed means that some or all of the work was left undone.
const (
	Done      Outcome = "done"
	Failed    Outcome = "failed"
	Refused   Outcome = "refused"
	Cancelled Outcome = "cancelled"
	Undone    Outcome = "undone"
	Restored  Outcome = "restored"
	Purged    Outcome = "purged"
	Approved  Outcome = "approved"
	Verified  Outcome = "verified"
	Expired   Outcome = "expired"
)

// Outcomes lists every outcome.
func Outcomes() []Outcome {
	return []Outcome{Done, Failed, Refused, Cancelled, Undone, Restored, Purged, Approved, Verified, Expired}
}

// The kinds of target that a search by path treats specially. The others are "remove", "empty" and "overwrite".
const (
	Move   = "move"   // Path went to To
	Verify = "verify" // a backup of Path was tested, which did nothing to the files in it
)

// Target is one thing that a command changed, or meant to.
type Target struct {
	Kind string    `json:"kind"`
	Path text.Name `json:"path"`
	To   text.Name `json:"to,omitempty"`
	// Inside says that Path or To stands for unnamed things beneath it.
	Inside bool `json:"inside,omitempty"`
}

// Person is an account.
type Person struct {
	User string `json:"user"`
	UID  uint32 `json:"uid"`
}

// Event is one command. Its paths are absolute and physical.
type Event struct {
	// Version stays first: every stored event starts with the same bytes.
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	User    string    `json:"user"`
	UID     uint32    `json:"uid"`
	// Invoker is the person who became User through sudo or su.
	Invoker *Person     `json:"behind,omitempty"`
	Host    string      `json:"host"`
	Cwd     text.Name   `json:"cwd"`
	Argv    []text.Name `json:"argv"`
	Outcome Outcome     `json:"outcome"`
	Files   int64       `json:"files"`
	Bytes   int64       `json:"bytes"`
	// Job is shared by the commands of one typed line or one run of a script.
	Job string `json:"job,omitempty"`
	// Allowed says what spared the command a question, other than a budget: keys of a rule, or "job" for a grant.
	Allowed []string `json:"allowed,omitempty"`
	// Partial says that the count was unfinished, so Files and Bytes are a lower bound.
	Partial bool     `json:"partial,omitempty"`
	Targets []Target `json:"targets,omitempty"`
	Rules   []string `json:"rules,omitempty"`
	// Reason says why the command ended as it did.
	Reason string `json:"reason,omitempty"`
	// Abnormal marks a command that went past a budget.
	Abnormal bool `json:"abnormal,omitempty"`
	// Operation is the id of what was undone, restored, purged or approved.
	Operation string `json:"operation,omitempty"`
	// Remains says that Operation is not over: this dealt with a part of it, or with a copy.
	Remains bool `json:"remains,omitempty"`
	// Copy says that this dealt with a copy of Operation's files, such as a backup that was put in their place.
	Copy      bool     `json:"copy,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
	// Stores holds what the command removed.
	Stores []text.Name `json:"stores,omitempty"`
	// LoggedIn is the store that holds this copy, as its writer spelt it. Write sets it.
	LoggedIn text.Name `json:"logged_in,omitempty"`
	// LoggedTrees are the event's trees that lie beside that store. Write sets them.
	LoggedTrees []LoggedTree `json:"logged_trees,omitempty"`
	// Shortened says that names were left out, being private or too many. Write sets it.
	Shortened bool `json:"shortened,omitempty"`

	// Trees are the protected trees that hold the targets. They decide who may read the event, and are not stored.
	Trees []string `json:"-"`
}

// New starts the event of a command that the caller runs now.
func New(c *account.Caller, argv []string, cwd string) Event {
	me := c.User()
	e := Event{
		Version: version, ID: NewID(), Time: time.Now().UTC(), User: me.Name, UID: me.UID,
		Host: c.Host, Cwd: text.Name(cwd), Argv: text.Names(argv),
	}
	if person, ok := c.InvokingUser(); ok && person.UID != me.UID {
		e.Invoker = &Person{person.Name, person.UID}
	}
	return e
}

// idLayout is how an id starts.
const idLayout = "060102-150405-"

// NewID returns an id such as 260314-091502-k7m2xq: the time in UTC, then 30
// random bits in letters that are not mistaken for each other.
func NewID() string {
	const letters = "0123456789abcdefghjkmnpqrstvwxyz"
	suffix := make([]byte, 6)
	for i := range suffix {
		suffix[i] = letters[rand.IntN(len(letters))]
	}
	return time.Now().UTC().Format(idLayout) + string(suffix)
}

// Acted reports whether the event is that of a command which went ahead, in whole or in part.
func (e Event) Acted() bool { return e.Outcome == Done || e.Outcome == Failed }

// EndsOperation reports whether the event is an undo, a restore or a purge of Operation.
func (e Event) EndsOperation() bool {
	return slices.Contains([]Outcome{Undone, Restored, Purged}, e.Outcome)
}

// BypassedTrash reports whether the command destroyed or moved files and no store keeps that. Reason says why.
func (e Event) BypassedTrash() bool {
	if !e.Acted() || e.Operation != "" || len(e.Stores) > 0 {
		return false
	}
	// A copy for colleagues may leave out the stores, and then has no reason either.
	return e.Reason != "" && slices.ContainsFunc(e.Targets, func(t Target) bool { return t.Kind != Verify })
}

// TargetsOf describes effects for the log.
func TargetsOf(effects []effect.Effect) (targets []Target) {
	for _, e := range effects {
		targets = append(targets, Target{Kind: e.Kind.String(), Path: text.Name(e.Path), To: text.Name(e.To)})
	}
	return targets
}

// TreesOf returns the trees of the hits, for Event.Trees.
func TreesOf(hits []policy.Hit) (trees []string) {
	for _, h := range hits {
		if h.Relation == policy.Inside || h.Relation == policy.Sweep {
			trees = append(trees, h.Root)
		}
	}
	return distinct(trees)
}

// Who names the account, and the person behind it.
func (e Event) Who() string {
	if e.Invoker != nil {
		return text.Safe(e.Invoker.User + " as " + e.User)
	}
	return text.Safe(e.User)
}

const (
	// header starts every record. Its newline ends whatever a crash or a full
	// disk left of the record before, so that only that one is lost.
	header = "\n" + `{"version":`
	// maxRecord bounds one line of a log. It holds 100,000 operands or so.
	maxRecord = 32 << 20
)

// errNewer marks an event in a format that this program does not know.
var errNewer = errors.New("written by a newer rmguard; upgrade to read it")

// encode returns the record of e, shortened if it would not fit.
func encode(e Event) ([]byte, error) {
	for range maxShortenings {
		var b bytes.Buffer
		b.WriteByte('\n')
		enc := json.NewEncoder(&b)
		enc.SetEscapeHTML(false)
		if err := enc.Encode(e); err != nil || b.Len() <= maxRecord {
			return b.Bytes(), err
		}
		e = shortenToFolders(e)
	}
	return nil, errors.New("the event is too large")
}

func decode(line []byte) (Event, error) {
	var e Event
	err := json.Unmarshal(line, &e)
	switch {
	case e.Version > version:
		return Event{}, fmt.Errorf("format %d, %w", e.Version, errNewer)
	case err != nil:
		return Event{}, err
	case e.Version != version, e.ID == "", e.Outcome == "", e.Argv == nil:
		return Event{}, errors.New("not an event")
	}
	// Go reads some times that it will not write, and one such would stop a whole listing.
	e.Time = e.Time.UTC()
	_, err = e.Time.MarshalJSON()
	return e, err
}
