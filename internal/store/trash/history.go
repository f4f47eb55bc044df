package trash

import (
	"context"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/mounts"
)

// A history is what the log tells about operations and moves. It is read only when a store or
// a folder is not where its record says.
type history struct {
	endings map[string][]audit.Event // by operation
	moves   []audit.Event
}

func (s *Search) history() *history {
	if s.logHistory != nil {
		return s.logHistory
	}
	s.logHistory = &history{endings: map[string][]audit.Event{}}
	events, _ := audit.Read(context.Background(), audit.Query{Stores: s.stores})
	for _, e := range events {
		switch e.Outcome {
		case audit.Undone, audit.Restored, audit.Purged:
			s.logHistory.endings[e.Operation] = append(s.logHistory.endings[e.Operation], e)
		case audit.Done, audit.Failed:
			if slices.ContainsFunc(e.Targets, func(t audit.Target) bool { return t.Kind == audit.Move }) {
				s.logHistory.moves = append(s.logHistory.moves, e)
			}
		}
	}
	return s.logHistory
}

// hasEnded reports whether an operation's owner or root has ended it. Not every log says whether a
// restore left anything, so with surely a restore does not count, and nor does the end of a copy.
func (h *history) hasEnded(id string, owner uint32, surely bool) bool {
	return slices.ContainsFunc(h.endings[id], func(e audit.Event) bool {
		entitled := e.UID == owner || e.UID == 0 || e.UID == credentials.Nobody
		return entitled && !e.Remains && (!surely || (e.Outcome != audit.Restored && !e.Copy))
	})
}

// laterPaths returns the paths that logged moves have given to path since a time.
func (h *history) laterPaths(path string, since time.Time) []string {
	const most = 64
	paths := []string{path}
	for _, e := range h.moves {
		for _, t := range e.Targets {
			for _, known := range paths {
				moved := t.Kind == audit.Move && !t.Inside && fsys.Within(known, string(t.Path))
				if moved && !e.Time.Before(since) && len(paths) < most {
					paths = append(paths, mounts.Rebase(known, string(t.Path), string(t.To)))
				}
			}
		}
	}
	return paths[1:]
}
