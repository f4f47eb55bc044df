package guard

import (
	"errors"
	"slices"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard/auth"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui/preview"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

// consent obtains all that the due hits ask for. unchanged is called after the
// last answer, to check that it was given about what is there now.
func (s *session) consent(due []policy.Hit, unchanged func() error) error {
	if r := deniedBy(due, s.who); r != nil {
		r.notes = s.view.Notes
		return r
	}
	needs := func(r policy.Require) func(policy.Hit) bool {
		return func(h policy.Hit) bool { return h.Rule.Require == r }
	}
	approval := slices.ContainsFunc(due, needs(policy.Approval))
	var stores []string
	if approval {
		stores = s.treeStores()
	}
	// The approver has seen the preview, and the requester confirmed it before asking.
	approvalAlone := len(due) > 0 && !s.mustAsk() && !slices.ContainsFunc(due, func(h policy.Hit) bool { return h.Rule.Require != policy.Approval })
	err := s.confirm(due, approvalAlone && auth.HasApproval(s.plan, due, stores))
	if errors.Is(err, prompt.ErrNoTerminal) && approvalAlone {
		err = nil // a script may ask for approval, which is then the confirmation
	}
	if err == nil && slices.ContainsFunc(due, needs(policy.Password)) {
		err = s.refuseFor(auth.Password(s.ctx), due)
	}
	if err == nil {
		err = unchanged()
	}
	if err != nil || !approval {
		return err
	}
	grant, err := auth.Approval(s.plan, due, stores)
	if err == nil {
		s.event.Approvers, s.event.Operation = grant.Approvers, grant.Request
		err = grant.Use()
	}
	return s.refuseFor(err, due)
}

// refuseFor turns a failed authentication into a refusal.
func (s *session) refuseFor(err error, due []policy.Hit) error {
	if err == nil || errors.Is(err, prompt.ErrInterrupted) {
		return err
	}
	r := &refusal{why: err.Error(), hits: due, next: "Run the command again to retry.", cause: err}
	if _, pending := errors.AsType[*auth.PendingError](err); pending {
		r.next = ""
	}
	return r
}

// confirm shows the preview and takes both confirmations, unless they have been given already.
func (s *session) confirm(due []policy.Hit, given bool) error {
	if given {
		return nil
	}
	term, err := prompt.Open()
	if err == nil {
		defer func() { _ = term.Close() }()
		live := preview.Start(s.ctx, []*plan.Plan{s.plan}, s.view)
		err = term.Confirm(s.ctx, live.Preview)
		live.Stop()
		totals := live.Totals()
		s.shown = &totals
	}
	if !errors.Is(err, prompt.ErrNoTerminal) {
		return err
	}
	r := &refusal{
		why: s.subject() + " needs a confirmation, and there is no terminal to ask on", notes: s.view.Notes, hits: due, cause: err,
		next: "Run it at a terminal. For a script, ask an admin to add scratch or unattended to the rule.",
	}
	if s.mustAsk() {
		r.notes = append(r.notes, "It cannot be undone: "+s.view.Irreversible+".")
		r.hits, r.next = s.hits, "Run it at a terminal."
	}
	return r
}

// subject names what the command does, in a few words.
func (s *session) subject() string {
	if s.view.Headline != "" {
		return "an early purge"
	}
	if len(s.plan.Sweeps) > 0 && s.plan.Command.Tool == "rm" {
		return "removing everything in " + text.Quote(s.plan.Sweeps[0].Dir)
	}
	first := s.plan.Effects[max(0, slices.IndexFunc(s.plan.Effects, func(e plan.Effect) bool { return len(e.Hits) > 0 }))]
	subject := [...]string{plan.Remove: "removing ", plan.Empty: "emptying ", plan.Move: "moving ", plan.Overwrite: "overwriting "}[first.Kind] + text.Quote(first.Path)
	if more := int64(len(s.plan.Effects) - 1); more > 0 && s.plan.Command.Tool == "rm" {
		subject += " and " + text.Count(more) + " more"
	}
	return subject
}
