package trash

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A bin is the layout of version 2. It holds a run of operations that one account made on one host, that are kept
// for the same time and that the same people may see. They share a record, so each takes up a few lines and no
// block of its own. Only that host appends to the record, because on NFS two hosts would overwrite each other.
//
//	STORE/trash.UID/BIN/in/record.jsonl
//	STORE/trash.UID/BIN/in/files/ID.N
//
// A bin's name tells when its operations ran and when they are due, so most commands open only a few bins.
type bin struct {
	name  string
	start time.Time
	keep  time.Duration
	// gates counts the folders that people must pass to reach the one with the record. The first is BIN itself.
	gates int
	// key stands for the host and the people.
	key string

	// end is a time after which no operation in it has started.
	end time.Time
	// flagged is set if a purge has begun in it ahead of time.
	flagged bool
	// unmarked holds the operations that this command has closed, and had no room to mark.
	unmarked []string
	// index is nil until the bin has been read.
	index *binIndex
}

const (
	binVersion = 2
	// ownerPrefix starts the name of an account's folder. A release that knows only version 1 takes no notice of it.
	ownerPrefix = "trash."
	innerName   = "in"
	// privateName is a second record, for the lines that only the owner and root may read.
	privateName = "private.jsonl"

	// A bin takes no new operation once its record has this size, or it has this age.
	fullBinSize = 128 << 10
	maxBinAge   = 24 * time.Hour
	// clockSlack allows for the time between a command's look at the clock and its step.
	clockSlack = 2 * time.Second

	binTimeLayout = "060102-150405.000000"
	maxGates      = 64
)

// binHeader is the first line of a bin's record.
type binHeader struct {
	Version int     `json:"version"`
	Origin  *origin `json:"origin"`
}

func newBin(start time.Time, keep time.Duration, gates int, key string) *bin {
	name := fmt.Sprintf("%s_%d_%d_%s", start.UTC().Format(binTimeLayout), int64(keep/time.Second), gates, key)
	return &bin{name: name, start: start, keep: keep, gates: gates, key: key, end: start.Add(maxBinAge)}
}

func parseBinName(name string) (*bin, bool) {
	fields := strings.Split(name, "_")
	if len(fields) != 4 || !validID(fields[3]) {
		return nil, false
	}
	start, errStart := time.Parse(binTimeLayout, fields[0])
	seconds, errKeep := strconv.ParseInt(fields[1], 10, 64)
	gates, errGates := strconv.Atoi(fields[2])
	valid := errors.Join(errStart, errKeep, errGates) == nil && gates > 0 && gates <= maxGates
	b := newBin(start, time.Duration(seconds)*time.Second, gates, fields[3])
	b.name = name
	return b, valid
}

// listBins returns the bins of an owner, oldest first.
func listBins(owner *part) (bins []*bin, err error) {
	defer owner.close()
	if _, err := owner.openBinOwner(); err != nil {
		return nil, err
	}
	names, err := fsys.FreshNames(owner.owner)
	slices.Sort(names)
	newest := map[string]*bin{}
	for _, name := range names {
		b, ok := parseBinName(name)
		if !ok {
			continue
		}
		_, b.flagged = slices.BinarySearch(names, name+purgingSuffix)
		// Commands add only to the newest bin with their key.
		if last, end := newest[b.key], b.start.Add(clockSlack); last != nil && end.Before(last.end) {
			last.end = end
		}
		newest[b.key], bins = b, append(bins, b)
	}
	return bins, err
}

// firstDue returns when the first of the bin's operations is due, give or take clockSlack.
func (b *bin) firstDue() time.Time { return b.start.Add(b.keep) }

func (p *part) openBinOwner() (fsys.Stat, error) {
	return p.openOwner(ownerPrefix+p.ownerName(), 0o022)
}

// way returns the path of the folder with the record, or of a gate, from the owner's folder.
func (b *bin) way(depth int) string { return b.name + strings.Repeat("/"+innerName, depth) }

func (b *bin) folder(p *part) string { return ownerPrefix + p.ownerName() + "/" + b.way(b.gates) }

func (*bin) prefix(p *part) string { return p.id + "." }

// openFolder opens the folder with the record. Only the owner can have put a link on the way there.
func (b *bin) openFolder(p *part) (err error) {
	if p.dir, err = fsys.OpenPathAt(p.owner, b.way(b.gates)); err != nil {
		return err
	}
	st, err := fsys.Fstat(p.dir)
	if err == nil && (st.UID != p.uid || st.Mode&0o022 != 0) {
		err = fmt.Errorf("it is not private to user %d", p.uid)
	}
	return err
}

func (b *bin) open(p *part, change bool) error {
	if _, err := p.openBinOwner(); err != nil {
		return err
	}
	if err := b.openFolder(p); err != nil {
		return err
	}
	err := fsys.Access(p.dir, ".", unix.W_OK)
	switch {
	case p.isColleagues():
		p.readOnly = errors.Is(fsys.Access(p.dir, filesName, unix.W_OK), unix.EROFS)
		return p.openContent(false)
	case errors.Is(err, unix.EACCES) && p.caller.ActingUID() != p.uid:
		return err // a squashed root, who has to come back as the owner
	}
	p.readOnly = err != nil
	return p.openContent(change)
}
