package check

import (
	"os"
	"path"
	"slices"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

// A change is something that a step does to a physical path.
type change struct {
	path string
	kind changeKind
}

type changeKind int

const (
	removed     changeKind = iota
	written                // a plain file or an empty folder appears
	fileArrived            // a plain file appears, which may have other names
	placed                 // anything appears, perhaps a link or a whole tree
)

// arrivalKind says what it means that a file in the state st comes to a path.
func arrivalKind(st fsys.Stat) changeKind {
	if st.IsRegular() {
		return fileArrived
	}
	return placed
}

// dependencies are the absolute paths that a step's judgement rests on.
type dependencies struct {
	tested   []string // what is there
	listed   []string // and what is in it
	trees    []string // and all beneath it
	written  []string // only which file it leads to
	resolved []string // only which path it leads to
	inputs   []string // the program and the policy
	// ignoresRemovals is set when a smaller list or tree cannot make the step worse.
	ignoresRemovals bool
}

// A history holds the changes of the steps so far. Every step is judged on the
// disk as it is now, so one that needs what another changes cannot be judged.
type history struct {
	texts []string
	// Each holds the last step to change a path, an entry of it, or anything beneath it.
	at, parents, above map[change]int
	links              map[string]link
}

func newHistory() *history {
	return &history{at: map[change]int{}, parents: map[change]int{}, above: map[change]int{}, links: map[string]link{}}
}

func (h *history) add(text string, made []change) {
	step := len(h.texts)
	h.texts = append(h.texts, text)
	for _, c := range made {
		h.at[c] = step
		h.parents[change{path.Dir(c.path), c.kind}] = step
		for c.path != path.Dir(c.path) {
			c.path = path.Dir(c.path)
			if last, ok := h.above[c]; ok && last == step {
				break
			}
			h.above[c] = step
		}
	}
}

// dependencyOnSteps says which step later than after changes something in n; "" if none does.
func (h *history) dependencyOnSteps(n dependencies, after int) string {
	if len(h.at) == 0 {
		return ""
	}
	least := removed
	if n.ignoresRemovals {
		least = written
	}
	for _, group := range []struct {
		paths  []string
		least  changeKind
		within map[change]int
	}{
		{n.tested, removed, nil}, {n.inputs, removed, nil}, {n.listed, least, h.parents}, {n.trees, least, h.above},
		{n.written, fileArrived, nil}, {n.resolved, placed, nil},
	} {
		for _, name := range group.paths {
			r := h.resolve(name)
			for kind := group.least; kind <= placed; kind++ {
				if step, ok := group.within[change{r.end, kind}]; ok && step > after {
					return h.describeDependency(step, r.end)
				}
				for _, path := range r.lookups {
					if step, ok := h.at[change{path, kind}]; ok && step > after {
						return h.describeDependency(step, path)
					}
				}
			}
		}
	}
	return ""
}

func (h *history) describeDependency(step int, path string) string {
	return "it depends on " + text.Word(path) + ", which " + abbreviate(h.texts[step]) + " changes"
}

// A resolution is how the kernel resolves a path, links followed.
type resolution struct {
	lookups []string // every physical path looked up
	missing []string // those that do not exist
	end     string
	special bool // it passes through a process's own descriptors
}

type link struct {
	target string
	exists bool
}

func (h *history) resolve(name string) resolution {
	var r resolution
	links := 0
	// Past the limit a link counts as a plain name, so this cannot fail.
	r.end, _ = fsys.FollowLinks("/", name, func(path, _ string) (string, error) {
		l := h.readLink(path)
		r.lookups = append(r.lookups, path)
		r.special = r.special || path == "/proc" || path == "/dev/fd"
		if !l.exists {
			r.missing = append(r.missing, path)
		}
		if l.target == "" || links == fsys.MaxLinks || r.special {
			return "", nil
		}
		links++
		return l.target, nil
	})
	return r
}

func (h *history) readLink(path string) link {
	l, ok := h.links[path]
	if !ok {
		stat, err := fsys.Lstat(path)
		l.exists = err == nil
		if l.exists && stat.IsLink() {
			l.target, _ = os.Readlink(path) // One that has just gone is as good as a file.
		}
		h.links[path] = l
	}
	return l
}

// independentOfEarlierSteps reports whether an rm or mv whose paths earlier steps change is
// free all the same: no link can have come in its way, and no rule would reach its paths
// whatever lay there. So `mkdir old && mv *.log old` is free, and not unknown.
func (j *judge) independentOfEarlierSteps(s *Step, cmd argv.Command) bool {
	if s.Verdict != Free || cmd.Backup != argv.BackupNone || cmd.Exchange {
		return false
	}
	paths := slices.Concat(s.dependencies.trees, s.dependencies.tested[len(s.Tested):])
	remaining := dependencies{tested: s.Tested, listed: s.Listed, inputs: s.dependencies.inputs, written: s.dependencies.written, resolved: paths}
	if j.history.dependencyOnSteps(remaining, -1) != "" {
		return false
	}
	return !slices.ContainsFunc(paths, func(path string) bool {
		dir, name := fsys.Split(path)
		dir = j.history.resolve(dir).end
		sweep := len(cmd.Operands) > 1 && slices.ContainsFunc(slices.Concat(j.policy.SweepHits(dir), j.disk.SweepHits(dir)),
			func(h policy.Hit) bool { return h.Relation == policy.Sweep })
		if sweep || name == "." || name == ".." {
			return true
		}
		return j.mayBeGuarded(fsys.Join(dir, name)) || j.mayBeGuarded(j.history.resolve(path).end)
	})
}

// mayBeGuarded reports whether a rule would guard a physical path, if it existed and whatever it held.
func (j *judge) mayBeGuarded(path string) bool {
	return reserved.InPath(path) || len(j.policy.Hits(path)) > 0 || len(j.disk.Hits(path)) > 0
}

// possibleChanges returns the most that a step can change when its plan is not known.
func (j *judge) possibleChanges(s *Step) (made []change) {
	for _, path := range s.dependencies.trees {
		dir, name := fsys.Split(path)
		made = append(made, change{fsys.Join(j.history.resolve(dir).end, name), removed}, change{j.history.resolve(path).end, removed})
	}
	for _, destination := range s.dependencies.tested[len(s.Tested):] {
		made = append(made, change{j.history.resolve(destination).end, placed})
	}
	return made
}
