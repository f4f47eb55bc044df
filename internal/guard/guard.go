// Package guard is the engine: it decides whether files may go, gets consent, and commits.
//
// A caller describes what it wants in a Request, and takes three steps:
//
//	decision := engine.Decide(ctx, request)                 // changes nothing
//	permit, err := engine.Authorize(ctx, request, decision) // budgets, questions, passwords, approvals
//	tx := permit.Begin(); tx.Commit(ctx, permit, executor); tx.Close(ctx)
//
// A request is refused whole, or done through the trash once every rule is satisfied, and is
// logged either way. Every doubt ends in a refusal. Undo and purge go through a Trash.
//
// The engine knows no command line and no screen, and reads nothing from its own process.
package guard

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/guard/auth"
	"github.com/rmguard/rmguard/internal/store/audit"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/job"
	"github.com/rmguard/rmguard/policy"
)

// An Engine applies a policy. It holds no state, so one serves any number of requests and callers.
type Engine struct {
	Policy *policy.Policy
	// UI is needed for all but IsFree and Decide.
	UI UI
}

// A Request says who wants which effects, and as part of what.
type Request struct {
	Caller *account.Caller
	Job    Job
	Plan   *effect.Plan

	// Replan, if set, plans the same work on the disk as it is by then. Consent counts only if nothing has changed.
	Replan func() (*effect.Plan, error)
	// AsksIfWriteProtected says that the executor has a question of its own about each such
	// file, so that a folder with one in it cannot go in one rename.
	AsksIfWriteProtected bool
	// Remainder, if set, says that this is what an earlier request has left undone.
	Remainder *Remainder
}

// A Job is the typed line or the script that a request comes from, and its command within that.
type Job struct {
	// Without an ID nothing is granted, and without a Start no file is temporary.
	job.Job
	Argv []string
	Cwd  string
	// Env holds the variables that change what Argv means, for an approver.
	Env map[string]string
}

// NewEvent starts the log event of a job.
func (j Job) NewEvent(c *account.Caller) audit.Event {
	e := audit.New(c, j.Argv, j.Cwd)
	e.Job = j.ID
	return e
}

// A UI is how the engine reaches the person.
type UI interface {
	// Confirm shows what would be lost, and returns nil if the person agrees.
	// Its error is or wraps ErrNoTerminal, ErrCancelled or ErrInterrupted.
	Confirm(ctx context.Context, q Question) (Answer, error)
	// OpenTerminal opens the person's terminal, on which the system asks for a password.
	OpenTerminal() (*os.File, error)
	// Stopped says that a request will touch nothing. It comes before that is logged.
	Stopped()
	// Warn tells of a problem that does not end the work.
	Warn(err error)
}

// A Question is what a person is asked to confirm.
type Question struct {
	Plan     *effect.Plan
	Decision Decision
	// Notes say why no budget covers it.
	Notes []string
	// Required are the hits that the person has to answer for.
	Required []policy.Hit
	// Offer, if set, is a folder in which the person may allow the rest of the job, once they have seen all that it holds.
	Offer string
}

// An Answer is what came of a Question.
type Answer struct {
	// Shown is how much of the plan the person saw.
	Shown effect.Amount
	// TookOffer says that they agreed to the Offer, which includes the plan.
	TookOffer bool
}

// The ways in which a question gets no yes.
var (
	ErrNoTerminal  = errors.New("no terminal")
	ErrCancelled   = errors.New("cancelled")
	ErrInterrupted = auth.ErrInterrupted
)

// Person describes a user to the policy. Groups are looked up only if a rule names one.
func Person(c *account.Caller, u account.User) policy.Person {
	return policy.Person{Name: u.Name, UID: u.UID, Groups: sync.OnceValue(func() []string { return c.GroupNames(u) })}
}
