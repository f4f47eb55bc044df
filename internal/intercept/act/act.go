// Package act carries out a guarded rm or mv through the trash, and without the
// trash one that the real program must not be given whole.
//
// It behaves as GNU coreutils 9.1 does, in questions, messages and exit codes, and
// takes away only what that would have. It touches no file that the plan does not name.
package act

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/effect/survey"
	"github.com/rmguard/rmguard/internal/intercept/original"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
)

// Outcome is how a command went.
type Outcome struct {
	Failed bool
	// Files and Bytes count what was removed, moved or overwritten.
	Files, Bytes int64
	// Holds is set if any of that takes up room in the trash.
	Holds bool
	// Touched tells, for each operand, whether anything was done to it.
	Touched map[int]bool
	// Stuck lists the operands that are still in place because no trash could take them, and Cause says why.
	Stuck []int
	Cause error
	// Changed lists the operands that were left alone because they are no longer what the plan saw.
	Changed []int
}

// Options are what a run needs besides its plan.
type Options struct {
	// Program copies when mv crosses file systems, and removes what is not kept.
	Program original.Program
	// MayChange makes an operand that has changed since the plan no error: the caller judges it again.
	MayChange bool
}

var errChanged = errors.New("it changed after it was checked")

type actor struct {
	Outcome
	Options
	ctx     context.Context
	cmd     argv.Command
	plan    *plan.Plan
	reports []*survey.Report
	journal journal
	operand int // the one being worked on

	quote func(string) string
	out   *bufio.Writer
	in    *bufio.Reader
}

// SurveyOptions returns how to survey the targets of cmd for Run.
func SurveyOptions(cmd argv.Command) survey.Options {
	return survey.Options{Writable: cmd.Tool == "rm" && asksIfProtected(cmd)}
}

func asksIfProtected(cmd argv.Command) bool {
	return cmd.Prompt != argv.PromptNever && (cmd.Prompt == argv.PromptAlways || cmd.PresumeTTY || term.IsTerminal(0))
}

// A journal is told of each step before it is taken. Its methods are those of trash.Journal.
type journal interface {
	NewItem(kind trash.Kind, path string, st fsys.Stat) *trash.Item
	Declare(items ...*trash.Item) error
	HasStoreIn(dir string) bool
	Put(it *trash.Item, dirFD int, name string) error
	LockName(it *trash.Item) (done func())
	Preserve(it *trash.Item, path string) (stays bool, err error)
	Release(it *trash.Item, path string)
	Done(it *trash.Item)
	NoteCopy(it *trash.Item) bool
}

// Run carries out p through the trash, until ctx ends. reports is its survey.
func Run(ctx context.Context, p *plan.Plan, reports []*survey.Report, j *trash.Journal, o Options) Outcome {
	a := newActor(ctx, p, reports, j, o)
	a.run()
	return a.finish()
}

func (a *actor) run() {
	if a.cmd.Tool == "mv" {
		(&mover{actor: a}).run()
	} else {
		(&remover{actor: a, asksIfProtected: asksIfProtected(a.cmd)}).run()
	}
}

func newActor(ctx context.Context, p *plan.Plan, reports []*survey.Report, j journal, o Options) *actor {
	return &actor{
		ctx: ctx, cmd: p.Command, plan: p, reports: reports, journal: j, Options: o, Outcome: Outcome{Touched: map[int]bool{}},
		quote: localeQuote(), out: bufio.NewWriter(os.Stdout), in: bufio.NewReader(os.Stdin),
	}
}

func (a *actor) finish() Outcome {
	if err := a.out.Flush(); err != nil {
		a.fail("write error: %s", text.Cause(err))
	}
	return a.Outcome
}

// delegate has the real program carry out cmd, and takes over its result.
func (a *actor) delegate(cmd argv.Command) (succeeded bool) {
	if a.ctx.Err() != nil {
		return false
	}
	_ = a.out.Flush() // a failure is kept, and reported at the end
	code, err := a.Program.DoAsChild(a.ctx, cmd)
	if a.Failed = a.Failed || code != 0; err != nil && a.ctx.Err() == nil {
		a.fail("%s", err.Error())
	}
	return code == 0
}

func (a *actor) stderr(message string) {
	_ = a.out.Flush() // a failure is kept, and reported at the end
	fmt.Fprint(os.Stderr, a.cmd.Tool+": "+message)
}

// fail prints an error, in which each %s stands for one of args.
func (a *actor) fail(format string, args ...string) {
	a.Failed = true
	a.stderr(fill(format, args) + "\n")
}

// verbose prints a line if the command is verbose.
func (a *actor) verbose(format string, args ...string) {
	if a.cmd.Verbose {
		_, _ = a.out.WriteString(fill(format, args) + "\n")
	}
}

func fill(format string, args []string) string {
	var b strings.Builder
	for i, piece := range strings.Split(format, "%s") {
		if b.WriteString(piece); i < len(args) {
			b.WriteString(args[i])
		}
	}
	return b.String()
}

// ask puts one of the real command's own questions, which are answered on standard input.
func (a *actor) ask(format string, args ...string) bool {
	if a.ctx.Err() != nil {
		return false
	}
	a.stderr(fill(format, args) + "? ")
	answer := make(chan string, 1)
	go func() {
		line, _ := a.in.ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		return strings.HasPrefix(strings.ToLower(line), "y")
	case <-a.ctx.Done():
		return false
	}
}

// count notes a step that has been taken.
func (a *actor) count(it *trash.Item) {
	a.Touched[a.operand] = true
	a.Files, a.Bytes = a.Files+it.Files, a.Bytes+it.Bytes
	a.Holds = a.Holds || it.Holds()
}

// deferOperand reports whether err is no failure of the command's own, and then lists the operand for the caller.
func (a *actor) deferOperand(err error) bool {
	list := &a.Changed
	switch {
	case errors.Is(err, trash.ErrUnreachable):
		list, a.Cause = &a.Stuck, err
	case !errors.Is(err, errChanged) || !a.MayChange:
		return false
	}
	if n := len(*list); n == 0 || (*list)[n-1] != a.operand {
		*list = append(*list, a.operand)
	}
	return true
}

// declare writes the first intents. If it cannot, nothing is done and all operands are set aside.
func (a *actor) declare(items []*trash.Item, operands int) bool {
	err := a.journal.Declare(items...)
	for a.operand = 0; err != nil && a.operand < operands; a.operand++ {
		a.deferOperand(err)
	}
	return err == nil
}

func localeQuote() func(string) string {
	if text.IsUTF8Locale(os.Getenv) {
		return text.Quote
	}
	return text.QuoteASCII
}
