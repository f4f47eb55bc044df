// Package gnu stands in for GNU's rm and mv. It carries out a guarded command through the
// trash, and without the trash one that the real program must not be given whole.
//
// It behaves as GNU coreutils 9.1 does, in questions, messages and exit codes, and
// takes away only what that would have. It touches no file that the plan does not name.
package gnu

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/original"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
)

// A Command is a planned rm or mv, ready to be carried out. It is a guard.Executor.
type Command struct {
	*plan.Invocation
	Caller  *account.Caller
	Streams original.Streams
	// Program copies when mv crosses file systems, and removes what is not kept.
	Program original.Program
	// MayChange makes an operand that has changed since the plan no error: the caller judges it again.
	MayChange bool
}

// AsksIfWriteProtected reports whether the command is an rm that asks before it removes a write-protected file.
func (c Command) AsksIfWriteProtected() bool {
	if c.Command.Tool != "rm" || c.Command.Prompt == argv.PromptNever {
		return false
	}
	return c.Command.Prompt == argv.PromptAlways || c.Command.PresumeTTY || isTerminal(c.Streams.In)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Keep carries the command out through the trash, until ctx ends.
func (c Command) Keep(ctx context.Context, j *trash.Journal, counts []*effect.Contents) guard.Outcome {
	a := c.newActor(ctx, j, counts)
	a.run()
	return a.finish()
}

var errChanged = errors.New("it changed after it was checked")

// An actor is what rm and mv share while they run.
type actor struct {
	guard.Outcome
	Command
	ctx     context.Context
	cmd     argv.Command
	counts  []*effect.Contents
	journal journal
	operand int // the one being worked on

	quote func(string) string
	out   *bufio.Writer
	in    *bufio.Reader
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

func (a *actor) run() {
	if a.cmd.Tool == "mv" {
		(&mover{actor: a}).run()
	} else {
		(&remover{actor: a, asksIfWriteProtected: a.AsksIfWriteProtected()}).run()
	}
}

func (c Command) newActor(ctx context.Context, j journal, counts []*effect.Contents) *actor {
	a := &actor{
		Command: c, Outcome: guard.Outcome{Touched: map[int]bool{}}, ctx: ctx, cmd: c.Command, counts: counts, journal: j,
		quote: text.QuoteASCII, out: bufio.NewWriter(c.Streams.Out), in: bufio.NewReader(c.Streams.In),
	}
	if text.IsUTF8Locale(c.Caller.Getenv) {
		a.quote = text.Quote
	}
	return a
}

func (a *actor) finish() guard.Outcome {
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
	args := unlinkDirectly(a.Program, cmd, a.Streams.In)
	if args == nil {
		return true
	}
	code, err := a.Program.Run(a.ctx, args, a.Streams)
	a.Failed = a.Failed || code != 0
	if err != nil && a.ctx.Err() == nil {
		a.fail("%s", err.Error())
	}
	return code == 0
}

func (a *actor) stderr(message string) {
	_ = a.out.Flush() // a failure is kept, and reported at the end
	fmt.Fprint(a.Streams.Err, a.cmd.Tool+": "+message)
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
	a.TakesRoom = a.TakesRoom || it.Holds()
}

// deferOperand reports whether err is no failure of the command's own, and then lists the operand for the caller.
func (a *actor) deferOperand(err error) bool {
	list := &a.Changed
	switch {
	case errors.Is(err, trash.ErrUnreachable):
		list, a.TrashFailure = &a.Unkept, err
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
