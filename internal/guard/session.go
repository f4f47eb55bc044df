package guard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/effect/survey"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui/preview"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

// A session is one guarded command, from its plan to its log event.
type session struct {
	ctx   context.Context
	pol   *policy.Policy
	plan  *plan.Plan
	hits  []policy.Hit
	who   policy.Person
	event audit.Event
	view  preview.Options

	reports []*survey.Report // of the plan, while it is current
	shown   *preview.Totals  // what the person saw, if they were asked
	earlier string           // the operation that has done the rest of the same command, if any

	// attempt counts how often the command has been judged again, and prepaid is what budgets were charged for it before.
	attempt int
	prepaid map[*policy.Rule]survey.Tally
	// done replaces the plan's effects once some operands have been judged again.
	done []plan.Effect
}

func (s *session) effects() []plan.Effect {
	if s.done != nil {
		return s.done
	}
	return s.plan.Effects
}

func newSession(ctx context.Context, p *plan.Plan, pol *policy.Policy, argv []string) *session {
	s := &session{
		ctx: ctx, pol: pol, plan: p, hits: p.Hits(), who: Person(account.Self().User()),
		event: audit.New(argv, p.Cwd), view: preview.Options{Policy: pol},
	}
	for _, h := range rulesOf(s.hits) {
		s.event.Rules = append(s.event.Rules, h.Rule.Source.String())
	}
	return s
}

// logStopped logs a command that err stopped before it touched anything, and returns err.
func (s *session) logStopped(err error) error {
	// With nothing to do, no share is worth waiting for.
	avoidDeadShares(string(s.event.Argv[0]), nil)
	s.event.Outcome = audit.Refused
	s.event.Reason, _, _ = strings.Cut(strings.TrimPrefix(err.Error(), "refused: "), "\n")
	if errors.Is(err, prompt.ErrCancelled) || errors.Is(err, prompt.ErrInterrupted) {
		s.event.Outcome = audit.Cancelled
	}
	r, refused := errors.AsType[*refusal](err)
	switch {
	case s.earlier != "" && refused:
		r.state = "The rest is in the trash: 'rmguard undo " + s.earlier + "' brings it back."
	case s.earlier == "" && s.event.Outcome == audit.Cancelled:
		err = fmt.Errorf("%w; nothing was touched", err)
	}
	if s.shown != nil {
		s.event.Files, s.event.Bytes, s.event.Partial = s.shown.Files, s.shown.Bytes, !s.shown.Done
	} else {
		t := s.glance()
		s.event.Files, s.event.Bytes, s.event.Partial = t.Files, t.Bytes, t.Partial
	}
	s.log(s.treeStores(), nil)
	return err
}

// glance counts what is at stake for as long as a refusal can wait.
func (s *session) glance() survey.Tally {
	const patience = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	counted := make(chan survey.Tally, 1)
	go func() { counted <- s.atStake(survey.Plan(ctx, s.plan, survey.Options{})) }()
	select {
	case t := <-counted:
		return t
	case <-time.After(2 * patience): // a share that hangs
		return survey.Tally{Partial: true}
	}
}

// log writes the event. With touched, its targets are those of these operands only.
func (s *session) log(stores []string, touched map[int]bool) {
	for _, e := range s.effects() {
		if touched == nil || touched[e.Operand] {
			s.event.Targets = append(s.event.Targets, audit.Target{Kind: e.Kind.String(), Path: text.Name(e.Path), To: text.Name(e.To)})
		}
	}
	write := audit.Write
	if s.tookState() {
		write = audit.WriteWithoutOwn
	}
	if err := write(s.event, stores); err != nil {
		fmt.Fprintln(os.Stderr, "rmguard: this command could not be logged:", text.Cause(err))
	}
}

// tookState reports whether the command has taken away the caller's state folder, or a folder above it.
func (s *session) tookState() bool {
	state, err := account.Self().StatePath()
	if err != nil || s.event.Outcome == audit.Refused || s.event.Outcome == audit.Cancelled {
		return false
	}
	existing, missing, err := fsys.ResolveExisting(state)
	return err == nil && missing != "" && slices.ContainsFunc(s.plan.Effects, func(e plan.Effect) bool {
		return fsys.Within(fsys.Join(existing, missing), e.Path)
	})
}

// atStake sums the reports of the plan.
func (s *session) atStake(reports []*survey.Report) (t survey.Tally) {
	for i, e := range s.plan.Effects {
		if !e.Replaces {
			t.Add(reports[i].Tally)
		}
	}
	return t
}

// treeStores returns the stores that speak for the trees concerned, while these
// are in place. None is made for a built-in rule, so no refusal leaves a folder in /.
func (s *session) treeStores() []string {
	const most = 16
	var stores []string
	for _, h := range s.hits {
		if h.Rule.Builtin() || len(stores) == most {
			continue
		}
		if path, err := trash.Reachable(h.Rule, h.Root); err == nil && (h.Rule.Trash != "" || fsys.Within(path, h.Root)) {
			stores = append(stores, path)
		}
	}
	if len(stores) == 0 {
		stores = trash.Stores(s.plan)
		if !slices.ContainsFunc(s.hits, func(h policy.Hit) bool { return !h.Rule.Builtin() }) {
			stores = slices.DeleteFunc(stores, func(path string) bool { return !fsys.Exists(path) })
		}
	}
	slices.Sort(stores)
	return slices.Compact(stores)
}
