package audit

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
)

// How much of a long command line, and of its targets, is printed.
const (
	printedWords   = 12
	printedTargets = 4
)

// Print writes events with a new Printer.
func Print(w io.Writer, c *account.Caller, events []Event, typed []string) {
	p := NewPrinter(w, c, typed)
	for _, e := range events {
		p.Print(e)
	}
}

// A Printer writes events for a person: a line of who and when, then indented details.
type Printer struct {
	w       io.Writer
	paths   []string
	started bool
}

// NewPrinter returns a Printer that shows first, of many targets, those that concern the typed paths.
func NewPrinter(w io.Writer, c *account.Caller, typed []string) *Printer {
	return &Printer{w: w, paths: allNames(c, typed)}
}

// Print writes the next event.
func (p *Printer) Print(e Event) {
	if p.started {
		fmt.Fprintln(p.w)
	}
	p.started = true
	printEvent(p.w, e, p.paths)
}

func printEvent(w io.Writer, e Event, paths []string) {
	fmt.Fprintf(w, "%s  %-9s  %s on %s  %s\n",
		e.Time.Local().Format(time.DateTime), text.Safe(string(e.Outcome)), e.Who(), text.Safe(e.Host), text.Safe(e.ID))
	detail := func(label, value string) {
		if value != "" {
			fmt.Fprintf(w, "  %-10s %s\n", label, value)
		}
	}
	detail("command", CommandLine(e.Argv, e.Cwd))
	targets := relevantFirst(e.Targets, paths)
	for _, t := range targets[:min(len(targets), printedTargets)] {
		detail(text.Safe(t.Kind), t.describe())
	}
	if more := len(targets) - printedTargets; more > 0 {
		detail("", "and "+text.Count(int64(more))+" more")
	}
	detail("amount", amount(e))
	detail("operation", text.Safe(e.Operation))
	detail("approvers", text.Safe(strings.Join(e.Approvers, ", ")))
	detail("rules", text.Safe(strings.Join(e.Rules, ", ")))
	reason, _, _ := strings.Cut(e.Reason, "\n")
	detail("reason", text.Safe(reason))
	detail("allowed", text.Safe(strings.Join(e.Allowed, ", ")))
	movesOnly := len(e.Targets) > 0 && !slices.ContainsFunc(e.Targets, func(t Target) bool { return t.Kind != Move })
	if e.Abnormal && movesOnly {
		detail("warning", "abnormal move out of protection")
	} else if e.Abnormal {
		detail("warning", "abnormal deletion")
	}
	if e.Shortened {
		detail("note", "some names are left out, being private or too many")
	}
}

// CommandLine shows the start of a command, and where it was run if that is known.
func CommandLine(argv []text.Name, cwd text.Name) string {
	line := text.Line(text.Strings(argv[:min(len(argv), printedWords)]))
	if len(argv) > printedWords {
		line += " ..."
	}
	if cwd != "" {
		line += "  (in " + text.Word(string(cwd)) + ")"
	}
	return line
}

func amount(e Event) string {
	if e.Files == 0 && e.Bytes == 0 {
		return ""
	}
	both := text.Files(e.Files, e.Bytes)
	if e.Partial {
		return "at least " + both
	}
	return both
}

func (t Target) describe() string {
	what := text.Word(string(t.Path))
	if t.To != "" {
		what += " to " + text.Word(string(t.To))
	}
	if t.Inside {
		what += "  (something inside)"
	}
	return what
}

func relevantFirst(targets []Target, paths []string) []Target {
	var relevant, rest []Target
	for _, t := range targets {
		if slices.ContainsFunc(paths, t.touches) {
			relevant = append(relevant, t)
		} else {
			rest = append(rest, t)
		}
	}
	return append(relevant, rest...)
}

// ShortLine returns a command line, cut short for a list.
func ShortLine(argv []text.Name) string {
	const most = 6
	words := text.Strings(argv)
	if len(words) == 0 {
		return "an unknown command"
	}
	if len(words) > most+1 {
		return text.Line(words[:most]) + " and " + text.Count(int64(len(words)-most)) + " more"
	}
	return text.Line(words)
}
