// Package ui is how the guard reaches a person: the preview, the questions and the warnings.
package ui

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/mounts"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui/preview"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

// Terminal is the guard.UI of a command that runs in this process. It asks on the controlling terminal.
type Terminal struct {
	// Program starts the message about a dead share.
	Program string
	Caller  *account.Caller
	Policy  *policy.Policy
	// Typed, if set, returns the lines of "You typed".
	Typed func() []string
}

// Confirm shows the preview and takes both confirmations.
func (t Terminal) Confirm(ctx context.Context, q guard.Question) (guard.Answer, error) {
	terminal, err := prompt.Open()
	if err != nil {
		return guard.Answer{}, ForGuard(err)
	}
	defer func() { _ = terminal.Close() }()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	o := preview.Options{Caller: t.Caller, Policy: t.Policy, Keep: q.Decision.Keep, Irreversible: q.Decision.WhyPermanent(), Required: q.Required}
	offer := offerOf(ctx, q, o)
	if o.Notes = q.Notes; t.Typed != nil {
		o.Typed = t.Typed()
	}
	if q.Decision.Disposal == guard.DeleteFromTrash {
		o.Headline, o.Word = purgeHeadline(q.Plan.Effects), "purge"
	}
	live := preview.Start(ctx, []*effect.Plan{q.Plan}, o)
	tookOffer, err := terminal.ConfirmOrOffer(ctx, live.Preview, offer)
	live.Stop()
	totals := live.Totals()
	shown := effect.Amount{Files: totals.Files, Bytes: totals.Bytes, Partial: !totals.Done}
	return guard.Answer{Shown: shown, TookOffer: tookOffer}, ForGuard(err)
}

// offerOf describes the question's offer. The folder is counted only if the person asks to see it.
func offerOf(ctx context.Context, q guard.Question, o preview.Options) prompt.Offer {
	if q.Offer == "" {
		return prompt.Offer{}
	}
	live := sync.OnceValue(func() *preview.Live {
		o.Grant = "for the rest of this line or script, until it has been idle for " + text.Duration(guard.GrantIdleLimit)
		return preview.StartFolder(ctx, q.Offer, q.Required, o)
	})
	return prompt.Offer{
		Text:    "allow the rest of this job in " + text.Word(q.Offer),
		Preview: func() prompt.Preview { return live().Preview() },
	}
}

func purgeHeadline(effects []effect.Effect) string {
	what := text.Word(effects[0].Name)
	if more := int64(len(effects) - 1); more > 0 {
		what += " and " + text.Count(more) + " more"
	}
	return "rmguard would purge " + what + " from the trash early"
}

// OpenTerminal opens the controlling terminal so that reads block, as su expects.
func (Terminal) OpenTerminal() (*os.File, error) {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, guard.ErrNoTerminal
	}
	return os.NewFile(uintptr(fd), "/dev/tty"), nil
}

// Stopped gives up on every dead share: with nothing to do, none is worth waiting for.
func (t Terminal) Stopped() { t.AvoidDeadShares(nil) }

// AvoidDeadShares keeps the trash, the budgets and the log off dead shares, except
// those that hold the effects: for them the real command would wait too.
func (t Terminal) AvoidDeadShares(effects []effect.Effect) {
	var needed []string
	for _, e := range effects {
		needed = append(needed, e.Path, e.To)
	}
	mounts.AvoidDead(func(err error) { fmt.Fprintln(os.Stderr, t.Program+":", text.Safe(err.Error())) }, needed...)
}

// Warn prints err on standard error.
func (Terminal) Warn(err error) { fmt.Fprintln(os.Stderr, "rmguard:", text.SafeLines(err.Error())) }

// ForGuard returns an error of package prompt in a form that also matches the guard's error of the same name.
func ForGuard(err error) error {
	switch {
	case errors.Is(err, prompt.ErrInterrupted):
		return answerError{err, guard.ErrInterrupted}
	case errors.Is(err, prompt.ErrNoTerminal):
		return answerError{err, guard.ErrNoTerminal}
	case errors.Is(err, prompt.ErrCancelled):
		return answerError{err, guard.ErrCancelled}
	}
	return err
}

type answerError struct {
	error
	kind error
}

func (e answerError) Unwrap() error { return e.kind }
