package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/guard/auth"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/timeout"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// A Permit is a request for which every rule is satisfied. Only Authorize gives one out.
type Permit struct {
	Request
	Decision
	// Consented says that someone agreed to these very files, so that no others may go in their place.
	Consented bool
	// Shown is how much the person saw, if they saw a preview.
	Shown *effect.Amount
	// Granted says that the person had allowed the rest of the job, and so was not asked.
	Granted bool

	ui     UI
	who    policy.Person
	event  audit.Event
	notes  []string
	counts []*effect.Contents // of each effect, once counted
}

func (e Engine) newPermit(r Request, d Decision) *Permit {
	p := &Permit{Request: r, Decision: d, ui: e.UI, who: Person(r.Caller, r.Caller.User()), event: r.Job.NewEvent(r.Caller)}
	p.asking, p.event.Allowed = cmp.Or(d.asking, r.Plan), slices.Clone(d.Allowed)
	p.event.Trees = audit.TreesOf(slices.Concat(d.Hits, r.Plan.Enclosing))
	for _, h := range onePerRule(d.Hits) {
		p.event.Rules = append(p.event.Rules, h.Rule.Source.String())
	}
	return p
}

// Authorize satisfies every rule of a decision: it spends budgets, and gets consent for what they
// do not cover. If it cannot, it logs why, and nothing has been touched.
func (e Engine) Authorize(ctx context.Context, r Request, d Decision) (*Permit, error) {
	p := e.newPermit(r, d)
	if d.Refusal != nil {
		return nil, p.stop(d.Refusal)
	}
	required := p.spendBudgets(ctx)
	if len(required) > 0 || d.Disposal == DeleteWithoutTrash {
		p.counts = nil // the files may change during a question
		if err := p.getConsent(ctx, required); err != nil {
			return nil, p.stop(err)
		}
	}
	if p.counts == nil {
		p.counts = r.Plan.Count(ctx, p.countOptions())
	}
	if ctx.Err() != nil {
		return nil, p.stop(ErrInterrupted)
	}
	return p, nil
}

// Refuse logs a request that its caller has stopped for a reason of its own, and returns that reason.
func (e Engine) Refuse(r Request, reason error) error {
	return e.newPermit(r, Decision{Hits: r.Plan.Hits()}).stop(reason)
}

func (p *Permit) countOptions() effect.CountOptions {
	return effect.CountOptions{UID: p.Caller.EUID, Writable: p.AsksIfWriteProtected}
}

// getConsent obtains all that the required hits ask for.
func (p *Permit) getConsent(ctx context.Context, required []policy.Hit) error {
	if r := ruleRefusal(required, p.who); r != nil {
		r.notes = p.notes
		return r
	}
	grants := p.openGrants(ctx, required)
	defer grants.record.Close()
	if grants.use() {
		p.Granted, p.event.Abnormal, p.event.Allowed = true, false, append(p.event.Allowed, allowedByGrant)
		return nil
	}
	question := Question{Plan: p.Plan, Decision: p.Decision, Notes: p.notes, Required: required, Offer: grants.offer(p.Hits)}
	var answer Answer

	subject := auth.Subject{Caller: p.Caller, Plan: p.Plan, Argv: p.Job.Argv, Env: p.Job.Env, Purge: p.Disposal == DeleteFromTrash, Hits: required}
	needsApproval := slices.ContainsFunc(required, requires(policy.Approval))
	if needsApproval {
		subject.Stores, subject.Trees = p.treeStores(), p.event.Trees
		for _, h := range onePerRule(required) {
			// A request may be waiting in a store inside the tree, which takes no new ones.
			subject.OldStores = append(subject.OldStores, store.In(p.Caller, h.Root)...)
		}
	}
	needsMore := p.Disposal == DeleteWithoutTrash || slices.ContainsFunc(required, func(h policy.Hit) bool { return h.Rule.Require != policy.Approval })
	approvalSuffices := needsApproval && !needsMore

	// An approver has seen the preview, and the requester confirmed it before asking.
	if !approvalSuffices || !auth.HasApproval(subject) {
		var err error
		if answer, err = p.confirm(ctx, question); !errors.Is(err, ErrNoTerminal) {
			grants.noteQuestion()
		}
		// A script may ask for approval, which is then the confirmation.
		scriptAsks := approvalSuffices && errors.Is(err, ErrNoTerminal)
		if err != nil && !scriptAsks {
			return err
		}
	}
	if slices.ContainsFunc(required, requires(policy.Password)) {
		if err := p.checkPassword(ctx); err != nil {
			return authRefusal(err, required)
		}
	}
	if err := p.checkUnchanged(ctx); err != nil {
		return err
	}
	if needsApproval {
		if err := p.useApproval(subject); err != nil {
			return authRefusal(err, required)
		}
	}
	if answer.TookOffer && question.Offer != "" {
		if err := grants.add(question.Offer); err != nil {
			p.ui.Warn(err)
		}
	}
	p.Consented = true
	return nil
}

// confirm has the person confirm the preview, and refuses if there is nobody to ask.
func (p *Permit) confirm(ctx context.Context, q Question) (Answer, error) {
	answer, err := p.ui.Confirm(ctx, q)
	if !errors.Is(err, ErrNoTerminal) {
		p.Shown = &answer.Shown
		return answer, err
	}
	r := &Refusal{
		Why: p.summary() + " needs a confirmation, and there is no terminal to ask on", notes: p.notes, hits: q.Required, cause: err,
		next: "Run it at a terminal. For a script, ask an admin to add allow, disposable, scratch or unattended to the rule.",
	}
	if p.Disposal == DeleteWithoutTrash {
		r.notes = append(r.notes, "It cannot be undone: "+p.WhyPermanent()+".")
		r.hits, r.next = p.Hits, "Run it at a terminal."
	}
	return Answer{}, r
}

// summary names what the request does, in a few words.
func (p *Permit) summary() string {
	effects := p.asking.Effects
	if p.Disposal == DeleteFromTrash {
		return "an early purge"
	}
	if len(p.Plan.Sweeps) > 0 && p.Plan.RemovesOnly() {
		return "removing everything in " + text.Quote(p.Plan.Sweeps[0].Dir)
	}
	first := effects[max(0, slices.IndexFunc(effects, func(e effect.Effect) bool { return len(e.Hits) > 0 }))]
	verbs := [...]string{effect.Remove: "removing ", effect.Empty: "emptying ", effect.Move: "moving ", effect.Overwrite: "overwriting "}
	summary := verbs[first.Kind] + text.Quote(first.Path)
	if more := int64(len(effects) - 1); more > 0 && p.Plan.RemovesOnly() {
		summary += " and " + text.Count(more) + " more"
	}
	return summary
}

func (p *Permit) checkPassword(ctx context.Context) error {
	tty, err := p.ui.OpenTerminal()
	if err != nil {
		return err
	}
	defer tty.Close()
	return auth.Password(ctx, p.Caller, tty)
}

func (p *Permit) useApproval(subject auth.Subject) error {
	grant, err := auth.Approval(subject)
	if err != nil {
		return err
	}
	p.event.Approvers, p.event.Operation = grant.Approvers, grant.Request
	return grant.Use()
}

// authRefusal turns a failed password or approval into a refusal.
func authRefusal(err error, required []policy.Hit) error {
	if errors.Is(err, ErrInterrupted) {
		return err
	}
	r := &Refusal{Why: err.Error(), hits: required, next: "Run the command again to retry.", cause: err}
	if _, pending := errors.AsType[*auth.PendingError](err); pending {
		r.next = ""
	}
	return r
}

// checkUnchanged refuses unless the request still means the files that were shown.
func (p *Permit) checkUnchanged(ctx context.Context) error {
	if p.Replan == nil {
		return nil
	}
	later, err := p.Replan()
	if err != nil {
		return err
	}
	refuse := func(what string) error {
		return &Refusal{Why: what + " while you were being asked", hits: p.Hits, next: "Run the command again to see how things stand now."}
	}
	if path, differs := p.Plan.Differs(later); differs {
		return refuse(text.Quote(path) + " changed")
	}
	for _, h := range later.Hits() {
		if !hasRule(p.Hits, h.Rule) {
			return refuse(text.Quote(h.Root) + " came under protection")
		}
	}
	// What arrives in a folder meanwhile goes to the trash with it. With no trash it would be lost unseen.
	sawFinalCount := p.Shown != nil && !p.Shown.Partial
	if p.Disposal != ToTrash && sawFinalCount && p.Plan.AtStake(p.Plan.Count(ctx, p.countOptions())).Files > p.Shown.Files {
		return refuse("more files arrived")
	}
	return nil
}

// stop logs a request that err has stopped before it touched anything, and returns what to tell the person.
func (p *Permit) stop(err error) error {
	p.ui.Stopped()
	cancelled := errors.Is(err, ErrCancelled) || errors.Is(err, ErrInterrupted)
	refusal, refused := errors.AsType[*Refusal](err)
	reason := err.Error()
	if refused {
		reason = refusal.Why
	}
	p.event.Outcome, p.event.Targets = audit.Refused, audit.TargetsOf(p.Plan.Effects)
	if p.Plan.UnknownOption != "" && p.Plan.Program == "mv" {
		// Its effects are only the worst case.
		for i := range p.event.Targets {
			p.event.Targets[i].Kind = audit.Move
		}
	}
	p.event.Allowed = nil
	for _, h := range p.Hits {
		if !h.Rule.Builtin() {
			p.event.Trees = append(p.event.Trees, h.Root) // even those that were to go whole are still there
		}
	}
	p.event.Trees = union(p.event.Trees)
	p.event.Reason, _, _ = strings.Cut(reason, "\n")
	if cancelled {
		p.event.Outcome = audit.Cancelled
	}
	if p.Shown != nil {
		p.setAmount(*p.Shown)
	} else {
		p.setAmount(p.countBriefly())
	}
	p.warnIfUnlogged(audit.Write(p.Caller, p.event, p.treeStores()))

	switch partlyDone := p.Remainder != nil && p.Remainder.operation != ""; {
	case partlyDone && refused:
		told := *refusal // the decision's own stays as it is
		told.state = "The rest is in the trash: 'rmguard undo " + p.Remainder.operation + "' brings it back."
		return &told
	case !partlyDone && cancelled:
		return fmt.Errorf("%w; nothing was touched", err)
	}
	return err
}

// countBriefly counts what is at stake for as long as a refusal can wait.
func (p *Permit) countBriefly() effect.Amount {
	const limit = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	amount, answered := timeout.Run(context.Background(), 2*limit, func() effect.Amount {
		return p.Plan.AtStake(p.Plan.Count(ctx, effect.CountOptions{}))
	})
	amount.Partial = amount.Partial || !answered
	return amount
}

func (p *Permit) setAmount(a effect.Amount) {
	p.event.Files, p.event.Bytes, p.event.Partial = a.Files, a.Bytes, a.Partial
}

func (p *Permit) warnIfUnlogged(err error) {
	if err != nil {
		p.ui.Warn(errors.New("this command could not be logged: " + text.Cause(err)))
	}
}

// treeStores returns the stores of the trees concerned, while these are in
// place. None is made for a built-in rule, so no refusal leaves a folder in /.
func (p *Permit) treeStores() []string {
	const most = 16
	written := slices.DeleteFunc(slices.Clone(p.Hits), func(h policy.Hit) bool { return h.Rule.Builtin() })
	var stores []string
	for i := 0; i < len(written) && len(stores) < most; i++ {
		if path, err := store.ForTree(p.Caller, written[i].Root, slices.Concat(written, p.Plan.Enclosing)); err == nil {
			stores = append(stores, path)
		}
	}
	if len(stores) == 0 {
		stores = store.NewPlacer(p.Caller, p.Plan).Stores()
	}
	if len(written) == 0 {
		stores = slices.DeleteFunc(stores, func(path string) bool { return !fsys.Exists(path) })
	}
	slices.Sort(stores)
	return slices.Compact(stores)
}
