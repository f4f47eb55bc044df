package audit

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/credentials"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// The naive reader decodes every line with encoding/json, holds all events, and sorts them.

// allEntries returns every believable copy in the stores, in stored order.
func (w tree) allEntries(stores []string) (all []*entry) {
	for _, path := range distinct(stores) {
		files, _ := os.ReadDir(path + "/log")
		for _, file := range files {
			data, err := os.ReadFile(path + "/log/" + file.Name())
			testenv.Must(w.t, err)
			st, err := fsys.Lstat(path + "/log/" + file.Name())
			testenv.Must(w.t, err)
			for line := range strings.Lines(string(data)) {
				e, err := decode([]byte(line))
				squashed := e.UID == 0 && st.UID == credentials.Nobody
				if err == nil && (e.UID == st.UID || squashed) {
					s := &entry{Event: e, store: path, private: strings.Contains(file.Name(), ".private."), claimedUID: e.UID}
					s.UID, s.User = st.UID, nameOf(st.UID, e.User)
					all = append(all, s)
				}
			}
		}
	}
	return all
}

func naiveHistory(all []*entry, paths []string) pathHistory {
	var start pathHistory
	for _, path := range allNames(account.Self(), paths) {
		start = append(start, pathName{path: path})
	}
	var moves []move
	for _, s := range all {
		moves = append(moves, s.moves()...)
	}
	slices.SortStableFunc(moves, func(a, b move) int { return a.at.Compare(b.at) })
	later, earlier := slices.Clone(start), slices.Clone(start)
	for _, m := range moves {
		later = later.renamed(m.from, m.to, pathName{from: m.at})
	}
	for _, m := range slices.Backward(moves) {
		earlier = earlier.renamed(m.to, m.from, pathName{until: m.at})
	}
	return append(later, earlier[len(start):]...)
}

func naiveRead(all []*entry, state string, q Query) (events []Event) {
	type identity struct {
		id      string
		uid     uint32
		outcome Outcome
	}
	guarded := func(s *entry) bool {
		return slices.ContainsFunc(s.Targets, func(t Target) bool {
			return slices.ContainsFunc([]text.Name{t.Path, t.To, s.localPath(t.Path), s.localPath(t.To)}, func(n text.Name) bool { return q.Guarded(string(n)) })
		})
	}
	concerns := func(s *entry) bool { return q.Guarded == nil || s.store == state || guarded(s) }
	firstMonth := q.Since.UTC().Format(monthLayout)
	if len(q.Paths) > 0 {
		concerns, firstMonth = naiveHistory(all, q.Paths).concerns, time.Time{}.Format(monthLayout)
	}
	found, followUps := map[identity]*entry{}, map[identity]*entry{}
	concerned, overruled := map[string]bool{}, map[identity]bool{}
	for _, s := range all {
		into, wanted, key := found, q.keeps(&s.Event), identity{s.ID, s.claimedUID, s.Outcome}
		switch {
		case s.Time.Format(monthLayout) < firstMonth:
			continue
		case concerns(s):
			concerned[s.ID] = true
		case s.Operation != "" && len(s.Targets) == 0:
			into = followUps
		default:
			wanted = false
		}
		if old := into[key]; wanted && (old == nil || !old.isComplete()) {
			into[key] = s
		} else if !wanted && s.private {
			overruled[key] = true
		}
	}
	maps.DeleteFunc(followUps, func(_ identity, s *entry) bool { return !concerned[s.Operation] })
	maps.Copy(found, followUps)
	for key, s := range found {
		if e := s.Event; s.isComplete() || !overruled[key] {
			e.LoggedIn, e.LoggedTrees = "", nil
			events = append(events, e)
		}
	}
	slices.SortFunc(events, func(a, b Event) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID), cmp.Compare(a.UID, b.UID), cmp.Compare(a.Outcome, b.Outcome))
	})
	return events
}
