package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// A Refusal says what stopped a request, which rules, and what to do next.
type Refusal struct {
	Why   string
	notes []string
	hits  []policy.Hit
	state string // how things stand, if anything has been touched
	next  string
	cause error
}

func (r *Refusal) Unwrap() error { return r.cause }

func (r *Refusal) Error() string {
	const shown = 4
	lines := append([]string{"refused: " + r.Why}, r.notes...)
	rules := onePerRule(r.hits)
	for _, h := range rules[:min(len(rules), shown)] {
		lines = append(lines, text.Quote(h.Root)+" is protected by "+text.Safe(h.Rule.Source.String())+" (path: "+text.Safe(h.Rule.Path)+")")
		if reason := strings.Join(strings.Fields(h.Rule.Reason), " "); reason != "" {
			lines = append(lines, "  "+text.Safe(reason))
		}
	}
	if len(rules) > shown {
		lines = append(lines, "and by "+text.Plural(int64(len(rules)-shown), "more rule"))
	}
	return strings.Join(append(lines, strings.TrimSpace(cmp.Or(r.state, "Nothing was touched.")+" "+r.next)), "\n  ")
}

// ruleRefusal returns the refusal for the hits whose rules deny the person, if any do. No waiver counts.
func ruleRefusal(hits []policy.Hit, who policy.Person) *Refusal {
	denying := slices.DeleteFunc(slices.Clone(hits), func(h policy.Hit) bool { return h.Demand(who).Require != policy.Deny })
	if len(denying) == 0 {
		return nil
	}
	if i := slices.IndexFunc(denying, requires(policy.Deny)); i >= 0 {
		return &Refusal{
			Why: "the policy denies this in " + text.Quote(denying[i].Root), hits: denying,
			next: "If it has to be done, ask an admin to change the rule.",
		}
	}
	allowed := denying[0].Rule.Who
	names := slices.Clone(allowed.Users)
	for _, group := range allowed.Groups {
		names = append(names, "the group "+group)
	}
	return &Refusal{
		Why: fmt.Sprintf("%s is not among those who may confirm this in %s", who.Name, text.Quote(denying[0].Root)), hits: denying,
		next: "Ask one of them to run it: " + strings.Join(names, ", ") + ".",
	}
}

func requires(r policy.Require) func(policy.Hit) bool {
	return func(h policy.Hit) bool { return h.Rule.Require == r }
}

func unknownOptionRefusal(option string, hits []policy.Hit) *Refusal {
	return &Refusal{
		Why: "rmguard does not know the option " + text.Quote(option) + ", so it cannot tell what would be lost", hits: hits,
		next: "Run it without that option. Write ./ before a file name that starts with a dash.",
	}
}

// storeRefusal refuses to damage a path in a store. For no path it returns nil.
func storeRefusal(path string) *Refusal {
	if path == "" {
		return nil
	}
	r := &Refusal{
		Why:  text.Quote(path) + " belongs to rmguard's trash, which may hold the only copy of removed files",
		next: "See what it holds with 'rmguard trash list', and free the space with 'rmguard trash purge'.",
	}
	switch _, name := fsys.Split(path); {
	case strings.HasPrefix(name, reserved.KeptPrefix):
		r.next += "\n  If its name holds no id from root's list, it is a stray, which /bin/rm can delete."
	case reserved.IsStore(name):
		r.next = "See what it holds with: rmguard trash list " + text.Word(path) + "\n  Delete that for good with: rmguard trash purge --all " + text.Word(path)
	}
	return r
}
