// Package audit records every guarded command, and answers who removed what.
//
// An event goes to the caller's own log, to the log of each tree's store, and
// to syslog. A log file has one owner and one writing host, because appends
// from two NFS clients overwrite each other. A reader believes an event only
// from a file that nobody but its uid could have written, and a file that
// colleagues can read holds no name that they could not list for themselves.
package audit

import (
	"math/rand/v2"
	"os"
	"time"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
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
)

// Outcomes lists every outcome.
func Outcomes() []Outcome {
	return []Outcome{Done, Failed, Refused, Cancelled, Undone, Restored, Purged, Approved, Verified}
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
	// Behind is the person who became User through sudo or su.
	Behind  *Person     `json:"behind,omitempty"`
	Host    string      `json:"host"`
	Cwd     text.Name   `json:"cwd"`
	Argv    []text.Name `json:"argv"`
	Outcome Outcome     `json:"outcome"`
	Files   int64       `json:"files"`
	Bytes   int64       `json:"bytes"`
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
	// Shortened says that names were left out, being private or too many. Write sets it.
	Shortened bool `json:"shortened,omitempty"`
}

// New starts the event of a command that the caller runs now.
func New(argv []string, cwd string) Event {
	me := account.Self().User()
	host, _ := os.Hostname()
	e := Event{
		Version: version, ID: NewID(), Time: time.Now().UTC(), User: me.Name, UID: me.UID,
		Host: host, Cwd: text.Name(cwd), Argv: text.Names(argv),
	}
	if person, ok := account.Self().InvokingUser(); ok && person.UID != me.UID {
		e.Behind = &Person{person.Name, person.UID}
	}
	return e
}

// NewID returns an id such as 260314-091502-k7m2xq: the time in UTC, then 30
// random bits in letters that are not mistaken for each other.
func NewID() string {
	const letters = "0123456789abcdefghjkmnpqrstvwxyz"
	suffix := make([]byte, 6)
	for i := range suffix {
		suffix[i] = letters[rand.IntN(len(letters))]
	}
	return time.Now().UTC().Format("060102-150405-") + string(suffix)
}

// Who names the account, and the person behind it.
func (e Event) Who() string {
	if e.Behind != nil {
		return text.Safe(e.Behind.User + " as " + e.User)
	}
	return text.Safe(e.User)
}
