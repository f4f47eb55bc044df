package backup

import (
	"time"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// Result is the outcome of a drill. Its messages are safe to print.
type Result struct {
	Name       string    `json:"name"`
	Of         text.Name `json:"of"`
	Passed     bool      `json:"passed"`
	Time       time.Time `json:"time"`
	Seconds    float64   `json:"seconds"`
	Snapshot   text.Name `json:"snapshot,omitempty"`
	BackupTime time.Time `json:"backup_time,omitzero"`
	Checks     []Check   `json:"checks"`

	// Files counts the live files, scratch aside, and Pending those that are newer than the backup.
	Files         int64 `json:"files"`
	Pending       int64 `json:"pending"`
	Covered       int64 `json:"covered"`
	Compared      int64 `json:"compared"`
	ComparedBytes int64 `json:"compared_bytes"`
	// Restore is the estimated time of a full restore, in seconds.
	Restore float64 `json:"restore_seconds"`

	Faults []Fault `json:"faults"`
	// Doubtful files differ under an unchanged modification time, and either side may be the cause.
	Doubtful []text.Name `json:"doubtful"`
	// RecordError says why other people's previews will not see this drill.
	RecordError string `json:"record_error,omitempty"`

	keys               []record.Key
	damaged            []record.PathHash
	waiting            map[record.PathHash]time.Time
	liveDevice, device string
	remote             bool
}

// Check is one question of a drill: reachable, complete, intact, fresh or fast.
type Check struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
}

// FaultKind sorts faults for scripts.
type FaultKind string

// The kinds of fault. Unchecked is the live side's: it could not be read.
const (
	Missing    FaultKind = "missing"
	Truncated  FaultKind = "truncated"
	Outdated   FaultKind = "outdated"
	Differs    FaultKind = "differs"
	Unreadable FaultKind = "unreadable"
	Unchecked  FaultKind = "unchecked"
)

// Fault is one file, or one folder of files, that the backup would not give back.
type Fault struct {
	Kind  FaultKind `json:"kind"`
	Path  text.Name `json:"path"` // from the live folder
	Files int64     `json:"files"`
	What  string    `json:"what"` // completes a sentence that starts with the path
}

// newResult starts with what the last drill knew, which a drill that stops early must hand on.
func newResult(b policy.Backup, previous record.Record) Result {
	return Result{Name: b.Name, Of: text.Name(b.Of), Faults: []Fault{}, Doubtful: []text.Name{}, damaged: previous.Damaged, waiting: previous.Waiting}
}

func (r Result) stop(err error) Result {
	r.Checks = []Check{{"reachable", false, err.Error()}}
	return r
}

// Failed names the checks that did not pass.
func (r Result) Failed() []string {
	var names []string
	for _, c := range r.Checks {
		if !c.Passed {
			names = append(names, c.Name)
		}
	}
	return names
}

func (r Result) record() record.Record {
	return record.Record{
		Time: r.Time.UTC(), BackupTime: r.BackupTime.UTC(), Passed: r.Passed, Failed: r.Failed(), Compared: r.Compared, Restore: r.Restore,
		LiveDevice: r.liveDevice, Device: r.device, Remote: r.remote, Damaged: r.damaged, Waiting: r.waiting,
	}
}
