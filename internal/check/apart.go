package check

import (
	"slices"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

// apart reports whether an rm or mv whose paths earlier steps change is free
// all the same: no link can have come in its way, and no rule would reach its
// paths whatever lay there. So `mkdir old && mv *.log old` needs no doubt.
func (j *judge) apart(s *Step, cmd argv.Command) bool {
	paths := slices.Concat(s.needs.trees, s.needs.tested[len(s.Tested):])
	certain := needs{tested: s.Tested, listed: s.Listed, inputs: s.needs.inputs, written: s.needs.written, routed: paths}
	if s.Verdict != Free || cmd.Backup != argv.BackupNone || cmd.Exchange || j.history.upsets(certain, -1) != "" {
		return false
	}
	return !slices.ContainsFunc(paths, func(path string) bool {
		dir, name := fsys.Split(path)
		dir = j.history.route(dir).end
		sweep := len(cmd.Operands) > 1 && slices.ContainsFunc(slices.Concat(j.policy.SweepHits(dir), j.disk.SweepHits(dir)),
			func(h policy.Hit) bool { return h.Relation == policy.Sweep })
		return sweep || name == "." || name == ".." || j.reached(fsys.Join(dir, name)) || j.reached(j.history.route(path).end)
	})
}

// reached reports whether a rule would guard a physical path, if it existed and whatever it held.
func (j *judge) reached(path string) bool {
	return reserved.InPath(path) || len(j.policy.Hits(path)) > 0 || len(j.disk.Hits(path)) > 0
}

// possibleChanges returns the most that a step can change when its plan is not known.
func (j *judge) possibleChanges(s *Step) (made []change) {
	for _, path := range s.needs.trees {
		dir, name := fsys.Split(path)
		made = append(made, change{fsys.Join(j.history.route(dir).end, name), removed}, change{j.history.route(path).end, removed})
	}
	for _, destination := range s.needs.tested[len(s.Tested):] {
		made = append(made, change{j.history.route(destination).end, placed})
	}
	return made
}
