// Package record stores what the last drill of a backup showed, for people who
// cannot reach the backup themselves.
//
// A record holds no file name, repository address or message from another
// program: only counts, times and hashes. It applies to one definition of a
// backup, and is trusted only if its owner is.
package record

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"regexp"
	"slices"
	"sort"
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
	case !r.Passed && slices.Equal(r.Failed, []string{"fresh"}):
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

const (
	version   = 1
	keySize   = 8
	maxHeader = 1 << 20
	// MaxRemembered bounds Damaged and Waiting, so that a header stays under maxHeader.
	MaxRemembered = 10_000
	// maxLoaded bounds the memory that a record can cost a preview: 400 MB.
	maxLoaded = 50_000_000
)

var errDamaged = errors.New("it is damaged")

// encode writes a line of JSON, then the keys in order.
func encode(w io.Writer, r Record, keys []Key) error {
	slices.Sort(keys)
	r.Version, r.Covered = version, int64(len(keys))
	out := bufio.NewWriter(w)
	if err := json.NewEncoder(out).Encode(r); err != nil {
		return err
	}
	for _, k := range keys {
		// The writer keeps its first error for Flush.
		_, _ = out.Write(binary.BigEndian.AppendUint64(out.AvailableBuffer(), uint64(k)))
	}
	return out.Flush()
}

// decode reads a record's header, and returns the part of the file that holds its keys.
func decode(f io.ReaderAt, size int64) (*Record, *io.SectionReader, error) {
	line, err := bufio.NewReader(io.NewSectionReader(f, 0, maxHeader)).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	// A newer version may give the other fields other types.
	var head struct{ Version int }
	if err != nil || json.Unmarshal(line, &head) != nil {
		return nil, nil, errDamaged
	}
	if head.Version > version {
		return nil, nil, fmt.Errorf("it has format version %d, from a newer rmguard; upgrade this one", head.Version)
	}
	r, rest := new(Record), size-int64(len(line))
	err = json.Unmarshal(line, r)
	hasAllKeys := rest%keySize == 0 && rest/keySize == r.Covered
	if err != nil || r.Version != version || !hasAllKeys {
		return nil, nil, errDamaged
	}
	return r, io.NewSectionReader(f, int64(len(line)), rest), nil
}

// readKeys returns, in order, the keys that the paths rels and all beneath them can have.
func readKeys(section *io.SectionReader, rels []string) ([]Key, error) {
	var failure error
	find := func(from func(Key) bool) int64 {
		return int64(sort.Search(int(section.Size()/keySize), func(i int) bool {
			var b [keySize]byte
			if _, err := section.ReadAt(b[:], int64(i)*keySize); err != nil {
				failure = err
			}
			return from(Key(binary.BigEndian.Uint64(b[:])))
		}))
	}
	var keys []Key
	for _, s := range keyRanges(rels) {
		start := find(func(k Key) bool { return k >= s.first })
		count := max(0, find(func(k Key) bool { return k > s.last })-start)
		if int64(len(keys))+count > maxLoaded {
			return nil, errors.New("it lists too many files to load")
		}
		keys = slices.Grow(keys, int(count))
		in := bufio.NewReaderSize(io.NewSectionReader(section, start*keySize, count*keySize), 64<<10)
		var b [keySize]byte
		for range count {
			if _, err := io.ReadFull(in, b[:]); err != nil {
				return nil, err
			}
			keys = append(keys, Key(binary.BigEndian.Uint64(b[:])))
		}
	}
	if failure == nil && !slices.IsSorted(keys) {
		failure = errDamaged
	}
	return keys, failure
}

// keyRanges returns the key ranges of rels in order and without overlap.
func keyRanges(rels []string) []keyRange {
	// Each range costs two searches on a share. Past this many, one long read is quicker.
	const maxRanges = 64
	all := make([]keyRange, len(rels))
	for i, rel := range rels {
		all[i] = keyRangeOf(rel)
	}
	slices.SortFunc(all, func(a, b keyRange) int { return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last)) })
	var disjoint []keyRange
	for _, s := range all {
		if len(disjoint) == 0 || s.first > disjoint[len(disjoint)-1].last {
			disjoint = append(disjoint, s)
		}
	}
	if len(disjoint) > maxRanges {
		return []keyRange{{disjoint[0].first, disjoint[len(disjoint)-1].last}}
	}
	return disjoint
}

// Key stands for one state of one file. Its top two bytes depend only on the
// first two names of the path, so that the keys of one show or department are
// neighbours and a reader loads no others.
type Key uint64

// KeyOf returns the key of the file at rel, a path from the live folder. Times
// are in nanoseconds. The change time is part of it because nobody can set it:
// a file that was rewritten or replaced gets a new key whatever its other times say.
func KeyOf(rel string, ino uint64, size, mtime, ctime int64) Key {
	buf := make([]byte, 0, 256)
	// Another machine may see times in steps of 100 ns, and 32 bits of an inode number.
	for _, n := range [...]int64{int64(uint32(ino)), size, mtime / 1000, ctime / 1000} {
		buf = binary.BigEndian.AppendUint64(buf, uint64(n))
	}
	sum := sha256.Sum256(append(buf, rel...))
	return keyRangeOf(rel).first | Key(binary.BigEndian.Uint64(sum[:])>>16)
}

// keyRange is a range of keys, both ends included.
type keyRange struct{ first, last Key }

// keyRangeOf returns the keys that rel and all beneath it can have.
func keyRangeOf(rel string) keyRange {
	s := keyRange{0, ^Key(0)}
	for shift := 56; shift >= 48 && rel != ""; shift -= 8 {
		var name string
		name, rel, _ = strings.Cut(rel, "/")
		s.first |= Key(crc32.ChecksumIEEE([]byte(name))&0xff) << shift
		s.last = s.first | (1<<shift - 1)
	}
	return s
}

// PathHash stands for a path from the live folder.
type PathHash string

// HashPath returns the hash of rel.
func HashPath(rel string) PathHash { return PathHash(Digest(rel)) }
