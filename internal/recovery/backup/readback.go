package backup

import (
	"bytes"
	"errors"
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

// choice is what a drill reads back.
type choice struct {
	files []*file
	// sample of the pool of listed files were drawn at random; the rest are read for cause.
	sample, pool int
}

// choose picks the files that were damaged last time, some that are undecided
// or odd, and a random sample of those that look right. A size of 0 takes all.
func choose(files []*file, size int, damaged []record.PathHash) choice {
	wasDamaged := map[record.PathHash]bool{}
	for _, hash := range damaged {
		wasDamaged[hash] = true
	}
	var c choice
	var pool, questions []*file
	for _, f := range files {
		switch {
		case f.live.kind == special || f.standing != listed && f.standing != undecided:
		case len(damaged) > 0 && wasDamaged[record.HashPath(f.rel)]:
			c.files = append(c.files, f)
		case f.standing == undecided:
			questions = append(questions, f)
		default:
			pool = append(pool, f)
		}
	}
	if size == 0 {
		size = len(files)
	}
	c.pool, c.sample = len(pool), min(size, len(pool))
	c.files = append(c.files, draw(pool, size)...)
	for _, f := range pool[c.sample:] {
		if f.odd {
			questions = append(questions, f)
		}
	}
	c.files = append(c.files, draw(questions, extraFactor*min(size, len(questions)))...)
	return c
}

// draw moves up to n files, at random, to the front of from and returns them.
func draw(from []*file, n int) []*file {
	n = min(n, len(from))
	for i := range n {
		j := i + rand.IntN(len(from)-i)
		from[i], from[j] = from[j], from[i]
	}
	return from[:n]
}

// damageBound returns the share of damaged files that a clean random sample of
// n rules out with 95% confidence.
func damageBound(n int) float64 { return 1 - math.Pow(0.05, 1/float64(n)) }

// comparer holds restored files against the live ones.
type comparer struct {
	live     string
	progress *Progress
	faults   atomic.Int64
	buffers  sync.Pool
}

const chunk = 256 << 10

// errLive marks a failure to read the live file, which is not the backup's.
type errLive struct{ error }

func (e errLive) Unwrap() error { return e.error }

func (c *comparer) damaged() bool { return c.faults.Load() > 0 }

func (c *comparer) receive(f *file, kept io.Reader, err error) {
	// A source may try a file again, and the last try counts.
	if f.standing == faulty {
		c.faults.Add(-1)
	} else {
		c.progress.add(1, 0)
	}
	at := int64(-1)
	if err == nil {
		at, err = c.firstDifference(f, kept)
	}
	_, liveFailed := errors.AsType[errLive](err)
	switch {
	case err != nil && !liveFailed:
		f.blame(Unreadable, "cannot be read from the backup: "+text.Cause(err))
	case !unchanged(c.live, f):
		f.standing = pending
	case liveFailed:
		f.blame(Unchecked, "cannot be compared, because the live file cannot be read: "+text.Cause(err))
	case at < 0:
		f.standing = proven
	case f.blameless && equalTimes(f.live.mtime, f.kept.mtime):
		f.standing = doubtful
	case f.blameless:
		f.standing = pending
	case f.live.kind == link:
		f.blame(Differs, "is a link whose target differs in the backup")
	default:
		f.blame(Differs, fmt.Sprintf("has the right size in the backup, but its content differs from byte %d on", at))
	}
	if f.standing == faulty {
		c.faults.Add(1)
	}
	f.read = true
}

// firstDifference returns the offset at which kept and the live file part, or -1.
func (c *comparer) firstDifference(f *file, kept io.Reader) (int64, error) {
	live, err := fsys.OpenContent(fsys.Join(c.live, f.rel), f.live.kind == link)
	if err != nil {
		return 0, errLive{err}
	}
	defer live.Close()
	buf, ok := c.buffers.Get().(*[2][chunk]byte)
	if !ok {
		buf = new([2][chunk]byte)
	}
	defer c.buffers.Put(buf)
	for offset := int64(0); ; offset += chunk {
		a, err := fsys.Fill(kept, buf[0][:])
		if err != nil {
			return 0, err
		}
		b, err := fsys.Fill(live, buf[1][:])
		if err != nil {
			return 0, errLive{err}
		}
		c.progress.add(0, int64(len(a)))
		if !bytes.Equal(a, b) {
			i := 0
			for i < min(len(a), len(b)) && a[i] == b[i] {
				i++
			}
			return offset + int64(i), nil
		}
		if len(a) < chunk {
			return -1, nil
		}
	}
}

// unchanged reports whether the live file is still as it was listed.
func unchanged(live string, f *file) bool {
	st, err := fsys.Lstat(fsys.Join(live, f.rel))
	return err == nil && st.Ino == f.live.ino && st.Size == f.live.size &&
		st.Mtime.UnixNano() == f.live.mtime && st.Ctime.UnixNano() == f.live.ctime
}
