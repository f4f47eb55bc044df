package prompt

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/fit"
)

const (
	// plainRows is how many rows the plain form lists.
	plainRows = 10
	// plainWait is how long the plain form, which cannot redraw, waits for whole figures.
	plainWait = time.Second
)

// Print writes the preview as plain lines: nothing cut short, no colour and no question.
func Print(w io.Writer, p Preview) error {
	_, err := io.WriteString(w, plainHeading(p)+plainFacts(p.Facts)+plainTree(p.Rows))
	return err
}

func plainHeading(p Preview) string {
	out := text.Safe(p.Headline) + "\n"
	for _, rule := range p.Rules {
		out += protectedBy + text.Safe(rule.Source)
		if rule.Reason != "" {
			out += ": " + oneLine(rule.Reason)
		}
		out += "\n"
	}
	return out
}

func plainFacts(facts []Fact) string {
	if len(facts) == 0 {
		return ""
	}
	out := "\n"
	for _, fact := range facts {
		out += fit.Pad(text.Safe(fact.Label), labelWidth(facts)) + text.Safe(fact.Text) + "\n"
	}
	return out
}

func plainTree(rows []Row) string {
	if len(rows) == 0 {
		return ""
	}
	shown := rows[:min(len(rows), plainRows)]
	table := newTable(rows, unlimited, theme{})
	out := "\n"
	for _, row := range shown {
		out += table.line(row, false) + "\n"
	}
	if rest := len(rows) - len(shown); rest > 0 {
		out += "  and " + text.Count(int64(rest)) + " more\n"
	}
	return out
}

// askPlainly asks in lines. It sends a dumb terminal no escape sequence at all.
func (t *Terminal) askPlainly(ctx context.Context, d *dialogue, preview, offered func() Preview, dumb bool) error {
	if !dumb {
		fmt.Fprint(t, ansi.SetModeBracketedPaste)
		defer fmt.Fprint(t, ansi.ResetModeBracketedPaste)
	}
	first, err := t.printPreview(ctx, preview)
	if err != nil {
		return err
	}
	if d.offer != "" {
		fmt.Fprintln(t, "a:", text.Safe(d.offer))
	}
	fmt.Fprint(t, "Continue? [y/N] ")
	d.needsEnter = true
	if t.readAnswer(ctx, d, ""); d.step == finished {
		return d.result
	}
	if d.tookOffer {
		fmt.Fprintln(t)
		preview = offered
		if first, err = t.printPreview(ctx, preview); err != nil {
			return err
		}
	}

	if preview().Word == "" {
		fmt.Fprintln(t, stillCounting)
	}
	second, err := t.waitForPreview(ctx, preview, func(p Preview) bool { return p.Word != "" })
	if err != nil {
		return err
	}
	if !slices.Equal(first.Facts, second.Facts) {
		fmt.Fprintln(t, plainFacts(second.Facts))
	}
	fmt.Fprint(t, question(second.Word))
	t.readAnswer(ctx, d, second.Word)
	return d.result
}

// printPreview prints the heading at once, and the rest when it is whole or has had its time.
func (t *Terminal) printPreview(ctx context.Context, preview func() Preview) (Preview, error) {
	fmt.Fprint(t, plainHeading(preview()))
	end := time.Now().Add(plainWait)
	p, err := t.waitForPreview(ctx, preview, func(p Preview) bool { return !p.Counting || time.Now().After(end) })
	if err == nil {
		fmt.Fprintln(t, plainFacts(p.Facts)+plainTree(p.Rows))
	}
	return p, err
}

// waitForPreview returns the first preview that is ready. Until then keys can only cancel.
func (t *Terminal) waitForPreview(ctx context.Context, preview func() Preview, ready func(Preview) bool) (Preview, error) {
	for wait := time.Duration(0); ; wait = frameInterval / 4 {
		keys, err := t.readBurst(ctx, wait)
		if err != nil {
			return Preview{}, err
		}
		beforeQuestion := dialogue{step: askWord}
		beforeQuestion.handleKeys(keys, "")
		if beforeQuestion.step == finished {
			return Preview{}, beforeQuestion.result
		}
		if p := preview(); ready(p) {
			return p, nil
		}
	}
}

// readAnswer echoes typing until the dialogue takes its next step.
func (t *Terminal) readAnswer(ctx context.Context, d *dialogue, word string) {
	defer fmt.Fprintln(t)
	d.typed = nil
	echoed := ""
	for step := d.step; d.step == step; {
		keys, err := t.readBurst(ctx, frameInterval)
		if err != nil {
			d.finish(err)
			return
		}
		d.handleKeys(keys, word)
		typed := text.Safe(string(d.typed))
		added, grew := strings.CutPrefix(typed, echoed)
		if !grew {
			fmt.Fprint(t, strings.Repeat("\b \b", fit.Width(echoed)))
		}
		fmt.Fprint(t, added)
		echoed = typed
	}
}
