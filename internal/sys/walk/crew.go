package walk

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/credentials"
)

const (
	// maxStrands is sized for a share's latency, not for processor cores.
	maxStrands = 32
	// maxWindow is how many directories above the current one a strand keeps open.
	maxWindow = 6

	// Slower than this, the disk is being waited for, and more strands hide the wait.
	slowListing = 400 * time.Microsecond
	slowEntry   = 40 * time.Microsecond
	// slowMemory is how long one slow answer counts.
	slowMemory = 100 * time.Millisecond
)

// A crew hands out strands: one for each core while the disk answers from memory,
// where more would only get in each other's way, and many once it is slow.
type crew struct {
	window       int
	limit, cores int64
	began        time.Time

	strands   atomic.Int64 // all that hold descriptors
	working   atomic.Int64 // those that are not waiting for others
	slowUntil atomic.Int64 // since began
}

// size fits the crew into a third of the process's descriptors.
func (c *crew) size() {
	limit := unix.Rlimit{Cur: 256}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	share := int(min(limit.Cur, 1<<16)) / 3
	c.window = max(1, min(maxWindow, share-3))
	c.limit, c.cores, c.began = int64(min(2*maxStrands, share/(c.window+3))), int64(runtime.GOMAXPROCS(0)), time.Now()
	c.strands.Store(1)
	c.working.Store(1)
}

// observe notes whether work that began at start took longer than it would from memory.
func (c *crew) observe(start time.Time, allowed time.Duration) {
	if time.Since(start) > allowed {
		c.slowUntil.Store(int64(time.Since(c.began) + slowMemory))
	}
}

// take claims a strand, if another would help. The caller must start it.
func (c *crew) take() bool {
	working := c.working.Load()
	if working >= maxStrands || (working >= c.cores && int64(time.Since(c.began)) > c.slowUntil.Load()) {
		return false
	}
	if c.strands.Add(1) > c.limit {
		c.strands.Add(-1)
		return false
	}
	c.working.Add(1)
	return true
}

func (c *crew) release() {
	c.working.Add(-1)
	c.strands.Add(-1)
}

// A group is the strands that one strand has started.
type group struct {
	*crew
	wg      sync.WaitGroup
	started bool
}

// start runs job on a strand that has been taken.
func (g *group) start(job func()) {
	g.started = true
	g.wg.Go(credentials.Inherit(func() {
		defer g.release()
		job()
	}))
}

// run runs job on a new strand if one is spare, and otherwise on this one.
func (g *group) run(job func()) {
	if g.take() {
		g.start(job)
	} else {
		job()
	}
}

func (g *group) wait() {
	if g.started {
		g.working.Add(-1)
		g.wg.Wait()
		g.working.Add(1)
	}
}
