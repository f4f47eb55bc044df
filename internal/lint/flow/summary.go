package flow

import (
	"slices"
)

// Following every call anew takes time exponential in the depth of the calls. So once a
// script has proved large, a costly call that has been followed is recalled, not repeated.
const (
	exactSteps = 100_000 // until this much work is done, every call is followed
	cheapCall  = 500     // calls up to this cost, such as those of guards, always are
)

// A visit is a call of a function from one place, with the same known text in its arguments.
type visit struct {
	function *function
	at       int
	args     string
}

// A summary is what a visit was seen to do.
type summary struct {
	cost            int
	succeeds, fails bool
	assigns         []string
}

func (s *summary) suffices(b *WorkLimit) bool {
	return s != nil && s.cost > cheapCall && b.spent > exactSteps
}

func (in *interpreter) summarise(key visit, entry *state, r result, cost int) {
	if cost <= cheapCall {
		return
	}
	s := &summary{cost: cost, succeeds: r.ok != nil, fails: r.fail != nil}
	for _, st := range []*state{r.ok, r.fail} {
		for slot := 0; st != nil && slot < len(st.vars); slot++ {
			name := in.names[slot]
			ordinary := isVariable(name) && name != "PWD" && name != "IFS"
			if ordinary && st.vars[slot] != entry.at(slot) {
				s.assigns = append(s.assigns, name)
			}
		}
	}
	slices.Sort(s.assigns)
	s.assigns = slices.Compact(s.assigns)
	in.summaries[key] = s
}

// recall gives what the call assigns harmless values, so that the shortcut raises no false alarm.
func (p *path) recall(s *summary) (r result) {
	p.spend(len(s.assigns))
	for _, name := range s.assigns {
		p.set(name, anyString("$"+name))
	}
	p.print(anyString("..."))
	if s.succeeds {
		r.ok = p.state()
	}
	if s.fails {
		r.fail = p.state()
	}
	return r
}
