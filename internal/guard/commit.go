package guard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/store"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// An Executor takes the steps of a permitted plan, and touches no other file. The engine chooses the method.
type Executor interface {
	// Keep takes them through the journal. counts describes each effect.
	Keep(ctx context.Context, j *trash.Journal, counts []*effect.Contents) Outcome
	// Destroy takes them for good.
	Destroy(ctx context.Context) Outcome
}

// An Outcome is how an executor fared. It names effects by their Operand.
type Outcome struct {
	Failed bool
	// Files and Bytes count what was removed, moved or overwritten.
	Files, Bytes int64
	// TakesRoom is set if any of that takes up room in the trash.
	TakesRoom bool
	// Touched holds the operands to which anything was done.
	Touched map[int]bool
	// Changed lists the operands that were left alone because they are no longer what the plan saw.
	Changed []int
	// Unkept lists those that are still in place because no trash could take them, and TrashFailure says why.
	Unkept       []int
	TrashFailure error
}

// A Transaction carries out one permit or a stream of them, as one operation in the trash and one event in the log.
type Transaction struct {
	first   *Permit
	journal *trash.Journal // nil if nothing is kept
	receipt Receipt
	planned effect.Plan // all that the permits allowed
	done    []effect.Effect
	// trashFailure is the first that an executor has met.
	trashFailure error
	// handedOn is set while a Remainder is out that has not come back to this transaction.
	handedOn bool
}

// A Receipt is how a transaction ended.
type Receipt struct {
	Failed bool
	// Operation is the id to undo until Expires. It is empty if nothing was kept.
	Operation string
	Expires   time.Time
	// TakesRoom is set if the operation takes up room in the trash, and HeldBytes is how much.
	TakesRoom bool
	HeldBytes int64
	// OutOfRoom is set if a store could not be written for lack of space or quota.
	OutOfRoom bool
}

// Begin starts a transaction under the permit's job. Nothing is written until Commit.
func (p *Permit) Begin() *Transaction {
	t := &Transaction{first: p}
	if p.Disposal != ToTrash {
		return t
	}
	e, now := p.event, time.Now()
	t.receipt.Expires = now.Add(p.Keep)
	h := trash.Header{ID: e.ID, Job: e.Job, Time: now, Expires: t.receipt.Expires, User: e.User, UID: e.UID, Host: e.Host, Cwd: e.Cwd, Argv: e.Argv}
	if e.Invoker != nil {
		h.Invoker = e.Invoker.User
	}
	t.journal = trash.Begin(p.Caller, h)
	return t
}

// Accepts reports whether a permit can be committed here: the transaction keeps its files for long enough.
func (t *Transaction) Accepts(p *Permit) bool {
	bothKeep := t.journal != nil && p.Disposal == ToTrash
	return p == t.first || (bothKeep && p.Keep <= t.first.Keep)
}

// Commit has x carry out a permit, which the transaction must accept.
func (t *Transaction) Commit(ctx context.Context, p *Permit, x Executor) Outcome {
	if !t.Accepts(p) {
		panic("guard: the permit belongs in another transaction")
	}
	t.planned.Enclosing = union(t.planned.Enclosing, p.Plan.Enclosing)
	t.planned.Effects, t.planned.Sweeps = append(t.planned.Effects, p.Plan.Effects...), append(t.planned.Sweeps, p.Plan.Sweeps...)
	if t.journal == nil {
		outcome := x.Destroy(ctx)
		t.receipt.Failed, t.done = outcome.Failed, p.Plan.Effects
		p.setAmount(p.Plan.AtStake(p.counts))
		p.event.Reason = "cannot be undone: " + p.WhyPermanent()
		t.log(ctx, nil) // at once, since nothing else tells of it
		return outcome
	}
	t.journal.Expect(p.Plan)
	outcome := x.Keep(ctx, t.journal, p.counts)
	for _, e := range p.Plan.Effects {
		if outcome.Touched[e.Operand] {
			t.done = append(t.done, e)
		}
	}
	event := &t.first.event
	event.Files, event.Bytes, event.Abnormal = event.Files+outcome.Files, event.Bytes+outcome.Bytes, event.Abnormal || p.event.Abnormal
	event.Rules, event.Approvers = union(event.Rules, p.event.Rules), union(event.Approvers, p.event.Approvers)
	event.Allowed, event.Trees = union(event.Allowed, p.event.Allowed), union(event.Trees, p.event.Trees)
	t.receipt.Failed, t.receipt.TakesRoom = t.receipt.Failed || outcome.Failed, t.receipt.TakesRoom || outcome.TakesRoom
	t.trashFailure, t.handedOn = cmp.Or(t.trashFailure, outcome.TrashFailure), false
	return outcome
}

// union returns the elements of the lists, each once and in order.
func union[T comparable](lists ...[]T) (all []T) {
	seen := map[T]bool{}
	for _, element := range slices.Concat(lists...) {
		if !seen[element] {
			seen[element], all = true, append(all, element)
		}
	}
	return all
}

// Close ends the operation and logs it. If nothing was done and another request takes over, only that one is logged.
func (t *Transaction) Close(ctx context.Context) Receipt {
	if t.journal == nil {
		return t.receipt
	}
	stores := t.journal.Close()
	continuesElsewhere := t.handedOn || t.trashFailure != nil
	if len(stores) > 0 || !continuesElsewhere {
		t.log(ctx, stores)
	}
	if len(stores) > 0 {
		t.receipt.Operation, t.receipt.HeldBytes, t.receipt.OutOfRoom = t.first.event.ID, t.journal.HeldBytes(), t.journal.RanOutOfRoom()
		clearScratchMark(t.first.Caller)
	}
	return t.receipt
}

// log writes the event of a transaction whose files went to these stores.
func (t *Transaction) log(ctx context.Context, used []string) {
	p, event := t.first, t.first.event
	event.Outcome, event.Targets, event.Stores = audit.Done, union(audit.TargetsOf(t.done)), text.Names(used)
	if t.receipt.Failed || ctx.Err() != nil {
		event.Outcome = audit.Failed
	}
	if ctx.Err() != nil {
		event.Reason = cmp.Or(event.Reason, "interrupted")
	}
	stores := store.NewPlacer(p.Caller, &t.planned).Stores()
	if len(stores) == 0 {
		// The tree's parent is closed to the caller, so the plan foresaw none.
		stores = slices.DeleteFunc(used, func(path string) bool { return store.IsFallback(p.Caller, path) })
	}
	write := audit.Write
	if t.tookStateFolder() {
		write = audit.WriteWithoutOwn
	}
	p.warnIfUnlogged(write(p.Caller, event, stores))
}

// tookStateFolder reports whether the caller's state folder has gone with the effects.
func (t *Transaction) tookStateFolder() bool {
	state, err := t.first.Caller.StatePath()
	if err != nil {
		return false
	}
	existing, missing, err := fsys.ResolveExisting(state)
	return err == nil && missing != "" && slices.ContainsFunc(t.planned.Effects, func(e effect.Effect) bool {
		return fsys.Within(fsys.Join(existing, missing), e.Path)
	})
}

// A Remainder ties a request to the transaction that has left its work undone.
type Remainder struct {
	decision Decision
	// operation holds the part that is done, if any is.
	operation string
	// paid is what each rule's budget has been charged for this work already.
	paid         map[*policy.Rule]effect.Amount
	trashFailure error
}

// Changed returns the Remainder for those operands of a permit that have to be judged again.
func (t *Transaction) Changed(p *Permit, operands []int) *Remainder {
	t.handedOn = true
	changed := map[int]bool{}
	for _, operand := range operands {
		changed[operand] = true
	}
	r := &Remainder{decision: p.Decision, operation: t.operationSoFar(), paid: map[*policy.Rule]effect.Amount{}}
	for _, h := range onePerRule(p.Hits) {
		r.paid[h.Rule] = p.cost(h.Rule, func(e effect.Effect) bool { return changed[e.Operand] })
	}
	return r
}

// Unkept returns the Remainder for the operands that no trash could take, and the cause.
func (t *Transaction) Unkept() (*Remainder, error) {
	return &Remainder{decision: t.first.Decision, operation: t.operationSoFar(), trashFailure: t.trashFailure}, t.trashFailure
}

func (t *Transaction) operationSoFar() string {
	if t.journal == nil || len(t.done) == 0 {
		return ""
	}
	return t.first.event.ID
}
