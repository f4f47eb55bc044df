package browser

import (
	"context"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
)

// A feed runs a Source in the background, and gathers what it finds for the event loop.
type feed struct {
	done chan struct{}

	mu      sync.Mutex
	pending foundMsg
}

// A foundMsg holds the items found since the last one.
type foundMsg struct {
	items    []*node
	warnings []string
	last     bool
}

func startFeed(ctx context.Context, source Source, dir string) *feed {
	f := &feed{done: make(chan struct{})}
	found := func(e trash.Entry) {
		items := itemsBeneath(ctx, e, dir)
		f.update(func(msg *foundMsg) { msg.items = append(msg.items, items...) })
	}
	warn := func(lines []string) { f.update(func(msg *foundMsg) { msg.warnings = lines }) }
	go func() {
		defer close(f.done)
		source(ctx, found, warn)
		f.update(func(msg *foundMsg) { msg.last = true })
	}()
	return f
}

func (f *feed) update(change func(*foundMsg)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.pending)
}

// next collects what has been found after a pause, or as soon as the source is done.
func (f *feed) next(pause time.Duration) tea.Cmd {
	return func() tea.Msg {
		select {
		case <-f.done:
		case <-time.After(pause):
		}
		var taken foundMsg
		f.update(func(msg *foundMsg) { taken, msg.items = *msg, nil })
		return taken
	}
}

func (f *feed) wait() { <-f.done }

// itemsBeneath returns the part of an item that lay beneath dir. If dir
// itself was removed and has been made again, that is what it used to hold.
func itemsBeneath(ctx context.Context, e trash.Entry, dir string) []*node {
	switch {
	case fsys.Within(dir, e.Path):
		former, err := e.Lookup(dir)
		if err != nil {
			return nil
		}
		// A folder that the caller cannot read has no names to show.
		items, _ := readFolder(ctx, former)
		return items
	case fsys.Within(e.Path, dir):
		return []*node{{Entry: e, recorded: true}}
	}
	return nil
}
