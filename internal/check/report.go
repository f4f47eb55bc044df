package check

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/ui/preview"
	"github.com/rmguard/rmguard/internal/ui/typed"
	"github.com/rmguard/rmguard/policy"
	"github.com/rmguard/rmguard/prompt"
)

const (
	stepsShown        = 10
	abbreviatedLength = 60
)

// abbreviate returns the start of a command, for use in a sentence.
func abbreviate(command string) string {
	short, _, cut := strings.Cut(command, "\n")
	if len(short) > abbreviatedLength {
		short, cut = strings.ToValidUTF8(short[:abbreviatedLength], ""), true
	}
	if cut {
		short += "..."
	}
	return "`" + short + "`"
}

// stepsWithEffects returns the steps that would remove, move or overwrite something.
func (r Report) stepsWithEffects() []Step {
	return slices.DeleteFunc(slices.Clone(r.Steps), func(s Step) bool {
		return s.Invocation == nil || len(s.Invocation.Effects) == 0
	})
}

func plansOf(steps []Step) (plans []*effect.Plan) {
	for _, s := range steps {
		plans = append(plans, &s.Invocation.Plan)
	}
	return plans
}

// Print writes the preview that the shim would show, and then the verdict.
func (r Report) Print(ctx context.Context, w io.Writer) {
	if steps := r.stepsWithEffects(); len(steps) > 0 {
		live := preview.Start(ctx, plansOf(steps), r.options(steps))
		defer live.Stop()
		_ = prompt.Print(w, live.Final(ctx)) // The exit code carries the verdict even if nobody reads.
		fmt.Fprintln(w)
	}
	var lines []string
	seen := map[string]bool{}
	for _, s := range r.Steps {
		line := s.Verdict.String() + ": " + abbreviate(s.Text) + ": " + s.Reason
		if s.Verdict != Free && !seen[line] {
			seen[line], lines = true, append(lines, line)
		}
	}
	if more := len(lines) - stepsShown; more > 0 {
		lines = append(lines[:stepsShown], "and "+text.Count(int64(more))+" more")
	}
	for _, line := range lines {
		fmt.Fprintln(w, text.Safe(line))
	}
	if i := slices.IndexFunc(r.Steps, func(s Step) bool { return s.uncounted }); i >= 0 {
		fmt.Fprintln(w, text.Safe("Not fully counted: the commands before "+abbreviate(r.Steps[i].Text)+" change what it would take"))
	}
	if empty := r.empty(); len(empty) > 0 {
		fmt.Fprintln(w, "Taken as empty (check sees only exported variables): $"+strings.Join(empty[:min(len(empty), stepsShown)], ", $"))
	}
	verdict := r.Verdict.String()
	if r.Verdict == Free {
		verdict += " (" + r.Reason() + ")"
	}
	fmt.Fprintln(w, "Verdict:", verdict)
}

// empty returns the names of the empty variables that the line uses, sorted.
func (r Report) empty() []string {
	names := []string{}
	for _, s := range r.Steps {
		names = append(names, s.Empty...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// options promise no more undo than the least that any of the steps gets.
func (r Report) options(steps []Step) preview.Options {
	o := preview.Options{Caller: r.caller, Policy: r.policy, Required: []policy.Hit{}}
	var unguarded string
	guarded := false
	for _, s := range steps {
		d := s.Decision
		o.Required = append(append(o.Required, d.Required...), d.Budgeted...)
		switch {
		case !slices.ContainsFunc(s.Invocation.Effects, func(e effect.Effect) bool { return e.Kind != effect.Move }) && Verdict(d.Verdict) == Free:
		case Verdict(d.Verdict) == Free:
			unguarded = cmp.Or(unguarded, "no rule protects what "+abbreviate(s.Text)+" takes")
		case bypasses(s.Args[0]):
			o.Irreversible = cmp.Or(o.Irreversible, text.Word(s.Args[0])+" goes around the guard, and would ask nothing")
		default:
			if !guarded || d.Keep < o.Keep {
				o.Keep = d.Keep
			}
			guarded, o.Irreversible = true, cmp.Or(o.Irreversible, d.WhyPermanent())
		}
		if s.User != "" && len(o.Notes) == 0 {
			o.Notes = append(o.Notes, "judged for you, not for "+text.Word(s.User)+"; rmguard doctor tells whether sudo reaches the guard")
		}
	}
	if !guarded {
		o.Irreversible = cmp.Or(o.Irreversible, unguarded)
	} else if unguarded != "" {
		o.Notes = append(o.Notes, unguarded+", so that part cannot be undone")
	}
	if s := steps[0]; len(steps) == 1 {
		o.Typed = typed.ExplainLine(s.Text, s.Dir, s.Invocation.Command, s.Empty...)
	}
	return o
}

// A Summary is a Report in the form of `check --json`.
type Summary struct {
	Verdict string    `json:"verdict"`
	Reason  text.Name `json:"reason"`
	Files   int64     `json:"files"`
	Bytes   int64     `json:"bytes"`
	// Partial is set when Files and Bytes may be too low.
	Partial  bool              `json:"partial"`
	Empty    []string          `json:"empty"`
	Commands []CommandSummary  `json:"commands"`
	Backups  *preview.Unbacked `json:"backups,omitempty"`
}

// A CommandSummary is one Step of a Summary.
type CommandSummary struct {
	Text    text.Name   `json:"text"`
	Argv    []text.Name `json:"argv"`
	Cwd     text.Name   `json:"cwd"`
	Verdict string      `json:"verdict"`
	Reason  text.Name   `json:"reason,omitempty"`
	Rules   []text.Name `json:"rules,omitempty"`
	// Allowed names the keys that spare the command every question.
	Allowed []string `json:"allowed,omitempty"`
}

// Summarize counts what the line's rm and mv commands would take.
func (r Report) Summarize(ctx context.Context) (Summary, error) {
	live := preview.Start(ctx, plansOf(r.stepsWithEffects()), preview.Options{Caller: r.caller, Policy: r.policy})
	defer live.Stop()
	if err := live.Wait(ctx); err != nil {
		return Summary{}, err
	}
	totals := live.Totals()
	summary := Summary{
		Verdict: r.Verdict.String(), Reason: text.Name(r.Reason()), Files: totals.Files, Bytes: totals.Bytes,
		Partial: totals.Unreadable > 0, Empty: r.empty(), Commands: []CommandSummary{}, Backups: live.Unbacked(),
	}
	for _, s := range r.Steps {
		summary.Partial = summary.Partial || s.Verdict == Unknown || s.uncounted
		c := CommandSummary{
			Text: text.Name(s.Text), Argv: append([]text.Name{}, text.Names(s.Args)...), Cwd: text.Name(s.Dir),
			Verdict: s.Verdict.String(), Reason: text.Name(s.Reason),
		}
		if s.Verdict == Guarded && !s.Decision.Asks() {
			c.Allowed = s.Decision.Allowed
		}
		if s.Invocation != nil {
			for _, hit := range s.Invocation.Hits() {
				if source := text.Name(hit.Rule.Source.String()); !slices.Contains(c.Rules, source) {
					c.Rules = append(c.Rules, source)
				}
			}
		}
		summary.Commands = append(summary.Commands, c)
	}
	return summary, nil
}
