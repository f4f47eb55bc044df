package check

import (
	"os"
	"path"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
)

// A change is something that a step does to a physical path.
type change struct {
	path string
	how  how
}

type how int

const (
	removed how = iota
	written     // a plain file or an empty folder appears
	landed      // a plain file appears, which may have other names
	placed      // anything appears, perhaps a link or a whole tree
)

// arrival says what it means that a file in the state st comes to a path.
func arrival(st fsys.Stat) how {
	if st.IsRegular() {
		return landed
	}
	return placed
}

// needs are the absolute paths that a step's judgement rests on.
type needs struct {
	tested  []string // what is there
	listed  []string // and what is in it
	trees   []string // and all beneath it
	written []string // only which file it leads to
	routed  []string // only which path it leads to
	inputs  []string // the program and the policy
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
		h.parents[change{path.Dir(c.path), c.how}] = step
		for c.path != path.Dir(c.path) {
			c.path = path.Dir(c.path)
			if last, ok := h.above[c]; ok && last == step {
				break
			}
			h.above[c] = step
		}
	}
}

// upsets says which step later than after changes something in n; "" if none does.
func (h *history) upsets(n needs, after int) string {
	if len(h.at) == 0 {
		return ""
	}
	least := removed
	if n.ignoresRemovals {
		least = written
	}
	for _, need := range []struct {
		paths  []string
		least  how
		within map[change]int
	}{
		{n.tested, removed, nil}, {n.inputs, removed, nil}, {n.listed, least, h.parents}, {n.trees, least, h.above},
		{n.written, landed, nil}, {n.routed, placed, nil},
	} {
		for _, name := range need.paths {
			r := h.route(name)
			for how := need.least; how <= placed; how++ {
				if step, ok := need.within[change{r.end, how}]; ok && step > after {
					return h.blame(step, r.end)
				}
				for _, stop := range r.stops {
					if step, ok := h.at[change{stop, how}]; ok && step > after {
						return h.blame(step, stop)
					}
				}
			}
		}
	}
	return ""
}

func (h *history) blame(step int, path string) string {
	return "it depends on " + text.Word(path) + ", which " + brief(h.texts[step]) + " changes"
}

// A route is the way that the kernel takes along a path, links followed.
type route struct {
	stops   []string // every physical path looked up
	missing []string // those that do not exist
	end     string
	special bool // it passes through a process's own descriptors
}

type link struct {
	target string
	exists bool
}

func (h *history) route(name string) route {
	var r route
	links := 0
	// Past the limit a link counts as a plain name, so this cannot fail.
	r.end, _ = fsys.FollowLinks("/", name, func(stop, _ string) (string, error) {
		l := h.readLink(stop)
		r.stops = append(r.stops, stop)
		r.special = r.special || stop == "/proc" || stop == "/dev/fd"
		if !l.exists {
			r.missing = append(r.missing, stop)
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
		if l.exists = err == nil; l.exists && stat.IsLink() {
			l.target, _ = os.Readlink(path) // One that has just gone is as good as a file.
		}
		h.links[path] = l
	}
	return l
}
