package explain

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/yamlform"
	"github.com/rmguard/rmguard/policy"
)

// A Suite is a file of expectations.
type Suite struct {
	Policy       string // the policy file that it is about; empty if it does not say
	Expectations []Expectation
}

// An Expectation is the verdict that an admin wants for one path and person.
type Expectation struct {
	Source policy.Position
	Path   string
	// To, if set, makes it a move of the person's own file. Temporary says that their job has created the file.
	To        string
	Temporary bool
	Person    policy.Person
	Verdict   string
	Asks      string // empty if not stated
}

// asksWords are in the order of policy.Require.
func asksWords() []string { return []string{"nothing", "confirm", "password", "approval"} }

// ParseSuite reads a file of expectations. It is usable only if there are no problems.
func ParseSuite(file string, data []byte) (s Suite, problems []policy.Problem) {
	form, root, ok := yamlform.Open(data)
	if ok && root.CheckVersion(1) {
		fields := root.Fields("version", "policy", "expect")
		if v, ok := fields.Get("policy"); ok {
			s.Policy, _ = v.Text()
			if !filepath.IsAbs(s.Policy) {
				s.Policy = filepath.Join(filepath.Dir(file), s.Policy)
			}
		}
		for _, v := range fields.List("expect") {
			s.Expectations = append(s.Expectations, readExpectation(file, form, v))
		}
		if len(s.Expectations) == 0 && form.ErrorCount() == 0 {
			root.Reject("the file expects nothing", `list a path and a verdict under "expect"`)
		}
	}
	for _, p := range form.Problems {
		problems = append(problems, policy.Problem{Position: policy.Position{File: file, Line: p.Line, Column: p.Column}, Message: p.Message, Hint: p.Hint})
	}
	return s, problems
}

func readExpectation(file string, form *yamlform.Form, v yamlform.Value) Expectation {
	errorsBefore := form.ErrorCount()
	e := Expectation{Source: policy.Position{File: file}}
	e.Source.Line, e.Source.Column = v.Position()
	var user string
	var groups []string
	for _, f := range v.Fields("path", "to", "temporary", "user", "groups", "verdict", "asks") {
		switch f.Key {
		case "path":
			e.Path = readPath(f)
		case "to":
			e.To = readPath(f)
		case "temporary":
			e.Temporary = f.Bool()
		case "user":
			user, _ = f.Text()
		case "groups":
			groups = []string{}
			for _, item := range f.List() {
				name, _ := item.Text()
				groups = append(groups, name)
			}
		case "verdict":
			i := f.Choice(policy.Free.String(), policy.Guarded.String(), policy.Denied.String())
			e.Verdict = policy.Verdict(i).String()
		case "asks":
			e.Asks = asksWords()[f.Choice(asksWords()...)]
		}
	}
	if form.ErrorCount() == errorsBefore && (e.Path == "" || e.Verdict == "") {
		v.Reject(`an expectation needs "path" and "verdict"`, "write {path: /show/ts2, user: farm, verdict: guarded}")
	}
	e.Person = person(user, groups)
	return e
}

func readPath(v yamlform.Value) string {
	path, ok := v.Text()
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = cmp.Or(os.Getenv("HOME"), account.Self().User().Home) + path[1:]
	}
	if ok && !filepath.IsAbs(path) {
		v.Reject(yamlform.Quote(path)+" is a relative path", "start it with / or ~/")
	}
	return path
}

// UnknownUser is a person whom this machine does not know: only their name can match a rule.
func UnknownUser(name string) policy.Person { return policy.Person{Name: name, UID: math.MaxUint32} }

// person need not exist on the machine that runs the test. If they do, and no groups are stated,
// their real groups count.
func person(name string, groups []string) policy.Person {
	p := UnknownUser(name)
	if name != "" {
		if u, ok := account.Lookup(name); ok {
			p = guard.Person(account.Self(), u)
		}
	}
	if groups != nil {
		p.Groups = func() []string { return groups }
	}
	return p
}

// Check judges the expectation by name alone, and says how it fails; "" means that it holds.
func (e Expectation) Check(p *policy.Policy) string {
	hits := p.GlobHits(e.Path)
	asks, verdict := policy.None, policy.Free
	var sources []string
	for _, h := range hits {
		sources, verdict = append(sources, h.Rule.Source.String()), max(verdict, policy.Guarded)
		if (e.Temporary && h.Allow().Temporary) || h.AllowsRename(p.GlobHits(e.To)) {
			continue
		}
		// Routine is left out: it depends on whose the files are.
		if d := h.Demand(e.Person); !d.Waived || d.OwnOnly {
			asks = max(asks, min(d.Require, policy.Approval))
		}
		verdict = max(verdict, policy.Decide([]policy.Hit{h}, e.Person))
	}
	want, got := e.Verdict, verdict.String()
	if e.Asks != "" && got == policy.Guarded.String() {
		want, got = want+" and asking "+e.Asks, got+" and asking "+asksWords()[asks]
	}
	if want == got {
		return ""
	}
	why := "no rule covers it, or it is scratch"
	if len(sources) > 0 {
		why = "by " + strings.Join(sources, ", ")
	}
	return text.Safe(fmt.Sprintf("%s: %s for %s is %s, not %s (%s)", e.Source, e.Path, cmp.Or(e.Person.Name, "anyone"), got, want, why))
}
