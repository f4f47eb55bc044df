package mounts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/timeout"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	// deadAfter is how long a share may take to answer before it counts as dead.
	deadAfter = 3 * time.Second
	// slowAfter is the delay after which all the other shares are asked too, so that their waits overlap.
	slowAfter = 200 * time.Millisecond
)

// DeadError says that a share does not answer.
type DeadError struct{ Mount Mount }

func (e *DeadError) Error() string {
	return fmt.Sprintf("the share at %s (%s) does not answer", text.Word(e.Mount.Point), text.Safe(e.Mount.Source))
}

// A Monitor tells which paths lead to a dead share. It asks each share once, when a
// path first reaches it. It is safe for concurrent use.
type Monitor struct {
	table Table
	// awaited holds the points of the shares that count as alive, however slow they are.
	awaited map[string]bool
	report  func(error)
	statfs  func(point string) error

	mu      sync.Mutex
	pings   map[string]*ping
	targets map[string]string // of each physical path that has been found reachable; empty unless it is a link
}

type ping struct {
	call     *timeout.Call[error]
	sent     time.Time
	reported sync.Once
}

// NewMonitor returns a Monitor of the mounts as they are now.
func NewMonitor() *Monitor {
	return &Monitor{
		table: Load(), awaited: map[string]bool{}, report: func(error) {},
		statfs: func(point string) error { return unix.Statfs(point, new(unix.Statfs_t)) },
		pings:  map[string]*ping{}, targets: map[string]string{},
	}
}

// AvoidDead makes package fsys fail on a path that leads to a dead share, and calls report once for
// each such share. The shares that hold the physical paths in needed are waited for, as ever.
func AvoidDead(report func(error), needed ...string) {
	if AllLocal() {
		return
	}
	m := NewMonitor()
	if !m.table.anyShare {
		return
	}
	m.report = report
	for _, path := range needed {
		if share, ok := m.table.Share(path); ok && share.Remote {
			m.awaited[share.Point] = true
		}
	}
	fsys.SetGate(m.Check)
}

// Check returns a *DeadError if looking path up would hang. With follow, a link at its end counts too.
func (m *Monitor) Check(path string, follow bool) error {
	path, err := fsys.Absolute(path)
	if err != nil {
		return nil
	}
	_, err = fsys.FollowLinks("/", path, func(physical, rest string) (string, error) {
		return m.readLink(physical, follow || rest != "")
	})
	if errors.Is(err, unix.ELOOP) {
		return nil // the kernel gives up at the same link
	}
	return err
}

// readLink looks at no name on a share before that has answered. Without follow it only waits for the share.
func (m *Monitor) readLink(path string, follow bool) (target string, err error) {
	m.mu.Lock()
	target, known := m.targets[path]
	m.mu.Unlock()
	if known && follow {
		return target, nil
	}
	mount := m.table.Of(path)
	if m.awaited[mount.Point] {
		return "", nil
	}
	if err := m.enter(mount, path); err != nil || !follow {
		return "", err
	}
	target, _ = os.Readlink(path)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.targets[path] = target
	return target, nil
}

// enter waits for the share that begins at path, if one does.
func (m *Monitor) enter(mount Mount, path string) error {
	dir, _ := fsys.Split(path)
	switch {
	case mount.Remote && path == mount.Point:
		return m.await(mount)
	case mount.Automount && dir == mount.Point:
		mount.Point = path
		return m.await(mount)
	}
	return nil
}

// AnyDead returns a *DeadError if some mounted share does not answer.
func (m *Monitor) AnyDead() error {
	for _, mount := range m.table.all {
		if mount.Remote {
			if err := m.await(mount); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Monitor) await(mount Mount) error {
	p := m.ping(mount.Point)
	if p.answersWithin(slowAfter) {
		return nil
	}
	for _, other := range m.table.all {
		if other.Remote {
			m.ping(other.Point)
		}
	}
	if p.answersWithin(deadAfter) {
		return nil
	}
	err := &DeadError{mount}
	p.reported.Do(func() { m.report(err) })
	return err
}

// ping asks with statfs, which a client does not answer from its cache. An error is an answer too.
func (m *Monitor) ping(point string) *ping {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.pings[point]
	if p == nil {
		p = &ping{sent: time.Now(), call: timeout.Start(func() error { return m.statfs(point) })}
		m.pings[point] = p
	}
	return p
}

func (p *ping) answersWithin(limit time.Duration) bool {
	_, answered := p.call.Wait(context.Background(), p.sent.Add(limit))
	return answered
}
