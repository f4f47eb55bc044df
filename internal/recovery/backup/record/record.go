// Package record stores what the last drill of a backup showed, for people who
// cannot reach the backup themselves.
//
// A record holds no file name, repository address or message from another
// program: only counts, times and hashes. It applies to one definition of a
// backup, and is trusted only if its owner is.
package record

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// defaultVerifyEvery is how long a drill counts when the policy does not say.
const defaultVerifyEvery = 7 * 24 * time.Hour

// Record is the outcome of one drill.
type Record struct {
	Version    int       `json:"version"`
	Definition string    `json:"definition"`
	Time       time.Time `json:"time"`                 // when the drill began
	BackupTime time.Time `json:"backup_time,omitzero"` // zero if no backup was found
	Passed     bool      `json:"passed"`
	Failed     []string  `json:"failed,omitempty"` // the names of the checks
	Compared   int64     `json:"compared"`         // files that were read back
	Covered    int64     `json:"covered"`          // the number of keys that follow the header
	// Restore is the estimated time of a full restore, in seconds.
	Restore float64 `json:"restore_seconds"`
	// LiveDevice and Device are equal when tree and backup fail together. Empty is unknown.
	LiveDevice string `json:"live_device,omitempty"`
	Device     string `json:"device,omitempty"`
	// Remote says that Device comes from the repository's address and was not measured.
	Remote bool `json:"remote,omitempty"`
	// Damaged lists files that the next drill must read, so that a luckier sample cannot pass.
	Damaged []PathHash `json:"damaged,omitempty"`
	// Waiting says since when folders that the backup lacks have been seen in place.
	Waiting map[PathHash]time.Time `json:"waiting,omitempty"`
}

// Definition identifies what a backup's entry points at. Limits such as max_age
// are left out, because Judge applies their present values.
func Definition(b policy.Backup) string {
	parts := []string{b.Name, b.Of, b.Snapshots}
	if r := b.Restic; r != nil {
		parts = append(parts, Redact(r.Repository), r.PasswordFile, r.Host, r.Tag, r.Path)
	}
	return Digest(strings.Join(parts, "\x00"))
}

// Digest stands in for a string that must be compared but not shown.
func Digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:8])
}

// Redact removes the user and password from each URL in s.
func Redact(s string) string {
	if !strings.Contains(s, "@") {
		return s
	}
	return regexp.MustCompile(`://\S*@`).ReplaceAllString(s, "://***@")
}

// State is what a backup's latest record is worth now.
type State string

// Only a Verified backup counts as holding any file.
const (
	Verified State = "verified"
	Never    State = "never"
	Failed   State = "failed"
	Overdue  State = "overdue"
	Stale    State = "stale"
	Unknown  State = "unknown" // the record could not be read
)

// Judge returns the state of b, and a phrase for it, given its latest record or nil.
func Judge(b policy.Backup, r *Record, now time.Time) (State, string) {
	switch {
	case r == nil:
		return Never, "never verified"
	case !r.Passed && len(r.Failed) == 1 && r.Failed[0] == "fresh":
		return Stale, "stale, so it failed its check " + text.Ago(r.Time, now)
	case !r.Passed, b.MaxRestore > 0 && r.Restore > b.MaxRestore.Seconds():
		return Failed, "failed its check " + text.Ago(r.Time, now)
	case now.Sub(r.Time) > cmp.Or(b.VerifyEvery, defaultVerifyEvery):
		return Overdue, "overdue, not checked for " + text.Duration(now.Sub(r.Time))
	case b.MaxAge > 0 && now.Sub(r.BackupTime) > b.MaxAge:
		return Stale, fmt.Sprintf("stale, its verified copy is %s old", text.Duration(now.Sub(r.BackupTime)))
	}
	return Verified, "passed its check " + text.Ago(r.Time, now)
}
