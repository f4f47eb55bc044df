package backup

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/rmguard/rmguard/internal/recovery/backup/record"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// extraFactor bounds, as a multiple of the sample, how many files are read
// because their times leave a question. One chmod -R raises it for all of them.
const extraFactor = 5

// selection is what a drill reads back.
type selection struct {
	files []*file
	// sample is how many were drawn at random from the pool of listed files; the rest are read because they are in doubt.
	sample, pool int
}

// selectFiles picks the files that were damaged last time, some that are undecided
// or suspicious, and a random sample of those that look right. A size of 0 takes all.
func selectFiles(files []*file, size int, damaged []record.PathHash) selection {
	wasDamaged := map[record.PathHash]bool{}
	for _, hash := range damaged {
		wasDamaged[hash] = true
	}
	var picked selection
	var pool, inDoubt []*file
	for _, f := range files {
		f.wasDamaged = len(damaged) > 0 && wasDamaged[record.HashPath(f.rel)]
		switch {
		case f.live.kind == special || f.state != listed && f.state != undecided:
		case f.wasDamaged:
			picked.files = append(picked.files, f)
		case f.state == undecided:
			inDoubt = append(inDoubt, f)
		default:
			pool = append(pool, f)
		}
	}
	if size == 0 {
		size = len(files)
	}
	picked.pool, picked.sample = len(pool), min(size, len(pool))
	picked.files = append(picked.files, draw(pool, size)...)
	for _, f := range pool[picked.sample:] {
		if f.suspicious {
			inDoubt = append(inDoubt, f)
		}
	}
	picked.files = append(picked.files, draw(inDoubt, extraFactor*min(size, len(inDoubt)))...)
	return picked
}

// draw shuffles from, and returns up to n files at its front.
func draw(from []*file, n int) []*file {
	rand.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return from[:min(n, len(from))]
}

// damageBound returns the share of damaged files that a clean random sample of
// n rules out with 95% confidence.
func damageBound(n int) float64 { return 1 - math.Pow(0.05, 1/float64(n)) }

// comparer compares restored files with the live ones. It is safe for concurrent use.
type comparer struct {
	live     string
	progress *Progress
	faults   atomic.Int64
	buffers  sync.Pool
}

const chunk = 256 << 10

// damaged reports whether the backup has already failed.
func (c *comparer) damaged() bool { return c.faults.Load() > 0 }

// receive takes the content of a file's copy, or the reason why there is none.
func (c *comparer) receive(f *file, saved io.Reader, err error) {
	// A source may try a file again, and the last try counts.
	if f.state == faulty {
		c.faults.Add(-1)
	} else {
		c.progress.add(1, 0)
	}
	var at int64
	var liveErr error
	if err == nil {
		at, err, liveErr = c.firstDifference(f, saved)
	}
	switch {
	case err != nil:
		f.setFault(Unreadable, "cannot be read from the backup: "+text.Cause(err))
	case !unchanged(c.live, f):
		f.state = pending
	case liveErr != nil:
		f.setFault(Unchecked, "cannot be compared, because the live file cannot be read: "+text.Cause(liveErr))
	case at < 0:
		f.state = equal
	case f.maybeChanged && equalTimes(f.live.mtime, f.saved.mtime):
		f.state = doubtful
	case f.maybeChanged:
		f.state = pending
	case f.live.kind == link:
		f.setFault(Differs, "is a link whose target differs in the backup")
	default:
		f.setFault(Differs, fmt.Sprintf("has the right size in the backup, but its content differs from byte %d on", at))
	}
	if f.state == faulty {
		c.faults.Add(1)
	}
	f.read = true
}

// firstDifference returns the offset at which the copy and the live file first differ, or -1.
// A failure to read the live file is kept apart, since it is not the backup's.
func (c *comparer) firstDifference(f *file, saved io.Reader) (at int64, savedErr, liveErr error) {
	live, err := fsys.OpenContent(fsys.Join(c.live, f.rel), f.live.kind == link)
	if err != nil {
		return 0, nil, err
	}
	defer live.Close()
	buf, ok := c.buffers.Get().(*[2][chunk]byte)
	if !ok {
		buf = new([2][chunk]byte)
	}
	defer c.buffers.Put(buf)
	for offset := int64(0); ; offset += chunk {
		a, err := fsys.Fill(saved, buf[0][:])
		if err != nil {
			return 0, err, nil
		}
		b, err := fsys.Fill(live, buf[1][:])
		if err != nil {
			return 0, nil, err
		}
		c.progress.add(0, int64(len(a)))
		if !bytes.Equal(a, b) {
			i := 0
			for i < min(len(a), len(b)) && a[i] == b[i] {
				i++
			}
			return offset + int64(i), nil, nil
		}
		if len(a) < chunk {
			return -1, nil, nil
		}
	}
}

// unchanged reports whether the live file is still as it was listed.
func unchanged(live string, f *file) bool {
	st, err := fsys.Lstat(fsys.Join(live, f.rel))
	sameTimes := st.Mtime.UnixNano() == f.live.mtime && st.Ctime.UnixNano() == f.live.ctime
	sameFile := st.Ino == f.live.ino && st.Size == f.live.size
	return err == nil && sameFile && sameTimes
}
