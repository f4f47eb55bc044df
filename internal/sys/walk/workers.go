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
	// maxWorkers is sized for a share's latency, not for processor cores.
	maxWorkers = 32
	// maxOpenDirs is how many directories above the current one a worker keeps open.
	maxOpenDirs = 6

	// Slower than this, the disk is being waited for, and more workers hide the wait.
	slowListing = 400 * time.Microsecond
	slowEntry   = 40 * time.Microsecond
	// slowPeriod is how long one slow answer counts.
	slowPeriod = 100 * time.Millisecond
)

// A workerLimiter decides how many goroutines walk: one for each core while the disk answers
// from memory, where more would only get in each other's way, and many once it is slow.
type workerLimiter struct {
	openDirs     int
	limit, cores int64
	began        time.Time

	workers   atomic.Int64 // all that hold descriptors
	working   atomic.Int64 // those that are not waiting for others
	slowUntil atomic.Int64 // since began
}

// fitToDescriptors fits the workers into a third of the process's descriptors.
func (l *workerLimiter) fitToDescriptors() {
	limit := unix.Rlimit{Cur: 256}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	descriptors := int(min(limit.Cur, 1<<16)) / 3
	l.openDirs = max(1, min(maxOpenDirs, descriptors-3))
	l.limit, l.cores, l.began = int64(min(2*maxWorkers, descriptors/(l.openDirs+3))), int64(runtime.GOMAXPROCS(0)), time.Now()
	l.workers.Store(1)
	l.working.Store(1)
}

// observe notes whether work that began at start took longer than it would from memory.
func (l *workerLimiter) observe(start time.Time, allowed time.Duration) {
	if time.Since(start) > allowed {
		l.slowUntil.Store(int64(time.Since(l.began) + slowPeriod))
	}
}

func (l *workerLimiter) diskIsSlow() bool { return int64(time.Since(l.began)) <= l.slowUntil.Load() }

// tryAcquire claims a worker, if another would help. The caller must start it.
func (l *workerLimiter) tryAcquire() bool {
	working := l.working.Load()
	if working >= maxWorkers || (working >= l.cores && !l.diskIsSlow()) {
		return false
	}
	if l.workers.Add(1) > l.limit {
		l.workers.Add(-1)
		return false
	}
	l.working.Add(1)
	return true
}

func (l *workerLimiter) release() {
	l.working.Add(-1)
	l.workers.Add(-1)
}

// A workerGroup is the workers that one worker has started.
type workerGroup struct {
	*workerLimiter
	wg      sync.WaitGroup
	started bool
}

// start runs job on a worker that has been acquired.
func (g *workerGroup) start(job func()) {
	g.started = true
	g.wg.Go(credentials.Inherit(func() {
		defer g.release()
		job()
	}))
}

// run runs job on a new worker if one is spare, and otherwise on this one.
func (g *workerGroup) run(job func()) {
	if g.tryAcquire() {
		g.start(job)
	} else {
		job()
	}
}

func (g *workerGroup) wait() {
	if g.started {
		g.working.Add(-1)
		g.wg.Wait()
		g.working.Add(1)
	}
}
