package mounts

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	// patience is how long a share may take to answer before it counts as dead.
	patience = 3 * time.Second
	// suspicion is the delay after which all the other shares are asked too, so that their waits overlap.
	suspicion = 200 * time.Millisecond
	maxLinks  = 40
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

	mu       sync.Mutex
	pings    map[string]*ping
	physical map[string]string // of each path that has been found reachable
}

type ping struct {
	answered chan struct{}
	deadline time.Time
	reported sync.Once
}

// NewMonitor returns a Monitor of the mounts as they are now.
func NewMonitor() *Monitor {
	return &Monitor{
		table: Load(), awaited: map[string]bool{}, report: func(error) {},
		pings: map[string]*ping{}, physical: map[string]string{},
	}
}

// AvoidDead makes package fsys fail on a path that leads to a dead share, and calls report once for
// each such share. The shares that hold the physical paths in needed are waited for, as ever.
func AvoidDead(report func(error), needed ...string) {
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
	if !strings.HasPrefix(path, "/") {
		cwd, err := unix.Getwd()
		if err != nil {
			return nil
		}
		path = fsys.Join(cwd, path)
	}
	links := maxLinks
	_, err := m.resolve(path, follow || strings.HasSuffix(path, "/"), &links)
	return err
}

// resolve returns the physical form of path, and looks at no name on a share before that has answered.
func (m *Monitor) resolve(path string, follow bool, links *int) (string, error) {
	dir, name := fsys.Split(path)
	if name == "" {
		return "/", nil
	}
	m.mu.Lock()
	physical, known := m.physical[path]
	m.mu.Unlock()
	if known && follow {
		return physical, nil
	}
	dir, err := m.resolve(dir, true, links)
	switch {
	case err != nil, name == ".":
		return dir, err
	case name == "..":
		dir, _ = fsys.Split(dir)
		return dir, nil
	}
	physical = fsys.Join(dir, name)
	mount := m.table.Of(physical)
	if m.awaited[mount.Point] {
		return physical, nil
	}
	if err := m.enter(mount, physical); err != nil || !follow {
		return physical, err
	}
	if target, err := os.Readlink(physical); err == nil && *links > 0 {
		if *links--; !strings.HasPrefix(target, "/") {
			target = fsys.Join(dir, target)
		}
		if physical, err = m.resolve(target, true, links); err != nil {
			return "", err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.physical[path] = physical
	return physical, nil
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
	if p.answersBy(p.deadline.Add(suspicion - patience)) {
		return nil
	}
	for _, other := range m.table.all {
		if other.Remote {
			m.ping(other.Point)
		}
	}
	if p.answersBy(p.deadline) {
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
		p = &ping{answered: make(chan struct{}), deadline: time.Now().Add(patience)}
		m.pings[point] = p
		go func() {
			_ = unix.Statfs(point, new(unix.Statfs_t))
			close(p.answered)
		}()
	}
	return p
}

func (p *ping) answersBy(deadline time.Time) bool {
	select {
	case <-p.answered:
		return true
	default:
	}
	select {
	case <-p.answered:
		return true
	case <-time.After(time.Until(deadline)):
		return false
	}
}
