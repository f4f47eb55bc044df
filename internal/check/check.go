// Package check judges a shell line without running it or writing anything.
//
// Each rm and mv gets the plan and the verdict that the shim would give. A line
// is free only if every step of it is known to be: whatever cannot be judged
// says why, and keeps the line from being free.
package check

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/parse"
	"github.com/rmguard/rmguard/policy"
)

// A Verdict is one of the shim's, or Unknown.
type Verdict int

// The verdicts.
const (
	Free    = Verdict(policy.Free)
	Guarded = Verdict(policy.Guarded)
	Denied  = Verdict(policy.Denied)
	Unknown = Denied + 1
)

func (v Verdict) String() string {
	if v == Unknown {
		return "unknown"
	}
	return policy.Verdict(v).String()
}

// A Step is one command of the line, judged.
type Step struct {
	parse.Command
	Verdict Verdict
	Reason  string
	// Invocation and Decision are the shim's view of an rm or mv, on the disk as it is now.
	Invocation *plan.Invocation
	Decision   guard.Decision

	dependencies dependencies
	// uncounted says that earlier steps change what this one would take, though not its verdict.
	uncounted bool
	// unfollowedProgram says that it is unknown only for being a program that check does not follow.
	unfollowedProgram bool
}

func (s *Step) markUnknown(why string) {
	if s.Verdict != Unknown && why != "" {
		s.Verdict, s.Reason = Unknown, why
	}
}

// process returns the step as the shim would see its caller, as far as the environment goes.
func (s *Step) process() *account.Caller { return &account.Caller{Env: s.Env} }

// A Report is the judgement of a line.
type Report struct {
	Verdict Verdict
	Steps   []Step
	policy  *policy.Policy
	caller  *account.Caller
}

// Line judges line as run in dir by the caller. A line that does not
// parse is unknown, since another shell might well run it.
func Line(ctx context.Context, line, dir string, caller *account.Caller, pol *policy.Policy) Report {
	r := Report{policy: pol, caller: caller}
	commands, err := parse.Line(line, dir, caller.Env)
	if err != nil {
		commands = []parse.Command{{Text: line, Unknown: err.Error()}}
	}
	j := judge{ctx: ctx, policy: pol, caller: caller, disk: pol.OnDisk(), history: newHistory()}
	for _, c := range commands {
		r.Steps = append(r.Steps, Step{Command: c})
		j.step(&r.Steps[len(r.Steps)-1])
	}
	for i := range r.Steps {
		s := &r.Steps[i]
		if s.Concurrent {
			s.markUnknown(j.history.dependencyOnSteps(s.dependencies, i))
		}
		if !s.unfollowedProgram {
			r.Verdict = max(r.Verdict, s.Verdict)
		}
	}
	// A make beside it does not put a known loss in doubt.
	if r.Verdict == Free && slices.ContainsFunc(r.Steps, func(s Step) bool { return s.unfollowedProgram }) {
		r.Verdict = Unknown
	}
	return r
}

// Reason says why the line has its verdict.
func (r Report) Reason() string {
	i := slices.IndexFunc(r.Steps, func(s Step) bool { return s.Verdict == r.Verdict && s.Reason != "" })
	if i < 0 || r.Verdict == Free {
		return "nothing protected would be touched"
	}
	return r.Steps[i].Reason
}

// A judge takes the steps of one line, in order.
type judge struct {
	ctx     context.Context
	policy  *policy.Policy
	caller  *account.Caller
	disk    *policy.Disk
	history *history
}

func (j *judge) step(s *Step) {
	// A change of folder matters to the steps after it, even if it seems to fail now.
	s.dependencies = dependencies{tested: s.Tested, listed: s.Listed, written: slices.Concat(s.Writes, s.Appends)}
	if len(s.Args) > 0 && !strings.Contains(s.Args[0], "/") {
		for dir := range strings.SplitSeq(j.caller.Getenv("PATH"), ":") {
			s.dependencies.inputs = append(s.dependencies.inputs, s.absolute(path.Join(dir, s.Args[0])))
		}
	}
	var made []change
	tool, args := toolOf(s.Args)
	switch kind := classify(s.Args); {
	case kind == reads:
		s.dependencies.listed = nil
	case s.Unknown != "":
		s.markUnknown(s.Unknown)
	case tool != "":
		made = j.judgeRemoval(s, tool, args)
	case kind == creates:
		made = j.judgeCreation(s)
	case kind == copies:
		made = j.judgeCopy(s)
	case kind == anything:
		s.markUnknown(whyNotHarmless(s.Args))
		s.unfollowedProgram = findAction(s.Args) == ""
	}
	for _, name := range s.Writes {
		s.markUnknown(j.whyOverwriteIsUnknown("the redirection", name))
	}
	for _, name := range slices.Concat(s.Writes, s.Appends) {
		made = append(made, change{j.history.resolve(name).end, written})
	}
	s.markUnknown(j.history.dependencyOnSteps(s.dependencies, -1))
	j.history.add(s.Text, made)
}
