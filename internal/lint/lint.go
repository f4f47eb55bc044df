// Package lint checks the files that hold cleanup code, and never runs any of it.
//
// The work goes one way: source finds the shell code, flow follows it, judge rates
// what it may destroy, and this package places the findings in the file. A file that
// could not be checked in full always gets a finding that says so.
package lint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"
	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/lint/judge"
	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/source"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// Stdin is the path that means the standard input.
const Stdin = "-"

// A Linter checks files against a policy.
type Linter struct {
	Policy *policy.Policy
	Home   string // what ~ means in the policy
}

// A Result is the outcome of a run.
type Result struct {
	Findings []rule.Finding
	Files    int // how many were read
	Ignored  int // findings that a comment silenced
}

// Count returns how many findings have a severity.
func (r Result) Count(severity rule.Severity) (n int) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

// Failed reports whether there is more than notes.
func (r Result) Failed() bool { return r.Count(rule.Note) < len(r.Findings) }

// Unchecked returns how many files were not checked in full.
func (r Result) Unchecked() int {
	files := map[string]bool{}
	for _, f := range r.Findings {
		if f.Rule == rule.NotAnalysed || f.Rule == rule.ParseError || f.Rule == rule.TooComplex {
			files[f.File] = true
		}
	}
	return len(files)
}

// Paths checks files, and the shell code found in folders. The result is valid even
// with an error, which lists what could not be read.
func (l Linter) Paths(ctx context.Context, paths []string, stdin io.Reader) (Result, error) {
	var files []string
	var failures []error
	for _, path := range paths {
		if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		found, err := source.Discover(ctx, path)
		files, failures = append(files, found...), append(failures, err)
	}
	seen := map[string]bool{}
	files = slices.DeleteFunc(files, func(file string) bool {
		repeated := seen[file]
		seen[file] = true
		return repeated
	})
	results, errs := make([]Result, len(files)), make([]error, len(files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		group.Go(func() error {
			results[i], errs[i] = l.checkPath(file, stdin)
			return ctx.Err()
		})
	}
	failures = append(failures, group.Wait())
	var all Result
	for _, r := range results {
		all = Result{append(all.Findings, r.Findings...), all.Files + r.Files, all.Ignored + r.Ignored}
	}
	return all, errors.Join(append(failures, errs...)...)
}

func (l Linter) checkPath(path string, stdin io.Reader) (Result, error) {
	const most = shellsyntax.MaxSize + 1 // just enough to show that a file is too large
	var data []byte
	var err error
	if path == Stdin {
		data, err = io.ReadAll(io.LimitReader(stdin, most))
	} else {
		data, err = source.Read(path, most)
	}
	if err != nil {
		return Result{}, source.Unreadable(path, err)
	}
	return l.File(path, data), nil
}

// File checks the contents of one file. Its name helps to tell what it holds.
func (l Linter) File(name string, data []byte) Result {
	code := shellsyntax.Decode(data)
	f := &file{Linter: l, name: name, text: code, source: shellsyntax.NewSource(code)}
	f.check(len(data))
	slices.SortStableFunc(f.findings, func(a, b rule.Finding) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Rule, b.Rule))
	})
	// CI jobs share scripts, and each job reports them.
	findings := slices.CompactFunc(f.findings, func(a, b rule.Finding) bool { return a.Line == b.Line && a.Column == b.Column && a.Rule == b.Rule })
	return Result{findings, 1, f.ignored}
}

// maxFindings is the most that one file gets. Nobody reads more, and each holds its line.
const maxFindings = 1000

// A file is one file being checked.
type file struct {
	Linter
	name, text string
	source     *shellsyntax.Source
	work       flow.WorkLimit
	exhausted  bool
	ignores    map[int][]rule.Name // by the line of the comment
	findings   []rule.Finding
	ignored    int
}

func (f *file) check(size int) {
	// A fault of ours must fail this file, and not cost the findings in all the others.
	defer func() {
		if cause := recover(); cause != nil {
			f.add(flow.Gap(0, rule.TooComplex, fmt.Sprintf("internal error: %v", cause), "Please report it, with this file."))
		}
	}()
	if size > shellsyntax.MaxSize {
		f.add(flow.Gap(0, rule.TooComplex, fmt.Sprintf("larger than the limit of %d MiB", shellsyntax.MaxSize>>20), "Split the file."))
		return
	}
	f.readIgnores()
	extract := source.Of(source.FullName(f.name), f.text)
	for _, gap := range extract.Gaps {
		f.add(gap)
	}
	for _, script := range extract.Scripts {
		f.checkScript(script)
	}
	if f.exhausted || len(f.findings) > maxFindings {
		f.findings = f.findings[:min(len(f.findings), maxFindings)]
		f.add(flow.Gap(0, rule.TooComplex, "there is too much to follow, so only a part was checked", "Move the cleanup into a script of its own."))
	}
}

// add records a flaw whose site is in the file. It goes on the command's line, at the operand if that is there too.
func (f *file) add(flaw flow.Flaw) {
	line, column := f.source.Locate(flaw.Command)
	if operandLine, operandColumn := f.source.Locate(flaw.Operand); operandLine == line {
		column = operandColumn
	}
	switch {
	case len(f.findings) > maxFindings:
	case f.isIgnored(line, flaw.Rule):
		f.ignored++
	default:
		text := f.source.Line(line)
		f.findings = append(f.findings, rule.Finding{
			File: f.name, Line: line, Column: utf8.RuneCountInString(text[:min(column-1, len(text))]) + 1,
			Rule: flaw.Rule, Severity: flaw.Severity, Message: flaw.Message, Fix: flaw.Fix, Source: text,
		})
	}
}

func (f *file) checkScript(script source.Script) {
	tree, err := shellsyntax.Parse([]byte(script.Code))
	if problem, ok := errors.AsType[*shellsyntax.Error](err); ok {
		f.addParseError(script, problem)
		return
	}
	flaws := f.analyse(script, tree)
	if script.Whole && strings.Contains(script.Code, "\r\n") {
		flaws = append(flaws, f.carriageReturnFlaws(script, flaws)...)
	}
	for _, flaw := range flaws {
		flaw.Command, flaw.Operand = script.Offset(flaw.Command), script.Offset(flaw.Operand)
		f.add(flaw)
	}
}

func (f *file) addParseError(script source.Script, problem *shellsyntax.Error) {
	offset := script.Offset(shellsyntax.NewSource(script.Code).Offset(problem.Line, problem.Column))
	switch {
	case problem.Limit:
		f.add(flow.Gap(offset, rule.TooComplex, problem.Message, "Simplify it; until then nothing in this code is checked."))
	case !script.Inexact:
		f.add(flow.Gap(offset, rule.ParseError, problem.Message, "Correct it; until then nothing in this code is checked."))
	case script.Whole || flow.NamesTool(script.Code):
		f.add(flow.Gap(offset, rule.NotAnalysed, "this could not be read as sh or bash: "+problem.Message, "Review what it deletes yourself."))
	}
}

func (f *file) analyse(script source.Script, tree *shellsyntax.File) []flow.Flaw {
	j := judge.New(f.Policy, f.Home, func(offset int) int {
		line, _ := f.source.Locate(script.Offset(offset))
		return line
	})
	if flow.Analyse(tree, script.Setting, &f.work, j) != nil {
		f.exhausted = true
	}
	return j.Flaws()
}

// carriageReturnFlaws returns the flaws that a script has only as a shell reads it, with each
// CR as a part of a word. The known ones come from reading it as an editor shows it.
func (f *file) carriageReturnFlaws(script source.Script, known []flow.Flaw) (flaws []flow.Flaw) {
	tree, err := shellsyntax.ParseLine(withoutFatalReturns(script.Code))
	if err != nil {
		return nil // the shell would stop too
	}
	for _, flaw := range f.analyse(script, tree) {
		if !slices.ContainsFunc(known, func(k flow.Flaw) bool { return k.Command == flaw.Command }) {
			line, _ := f.source.Locate(strings.LastIndex(script.Code[:flaw.Command], "\r\n") + 1)
			flaw.Rule, flaw.Severity, flaw.Fix = rule.CarriageReturn, rule.Error, "Save the file with Unix line endings."
			flaw.Message = fmt.Sprintf("the carriage return that ends line %d becomes part of its last word, which disables a guard: %s",
				line, strings.ReplaceAll(flaw.Message, "\r", ""))
			flaws = append(flaws, flaw)
		}
	}
	return flaws
}

// withoutFatalReturns blanks the CRs that would be syntax errors, since a script with a
// few pasted lines runs up to the first of those, and the rest are what we are after.
func withoutFatalReturns(code string) string {
	var b strings.Builder
	for line := range strings.Lines(code) {
		body, ok := strings.CutSuffix(line, "\r\n")
		last := body[strings.LastIndexAny(body, " \t;")+1:]
		closesGroup := strings.HasSuffix(last, ")") && !strings.Contains(body, "$(")
		endsInSyntax := last == "" || syntax.IsKeyword(last) || closesGroup
		if ok && endsInSyntax {
			line = body + " \n"
		}
		b.WriteString(line)
	}
	return b.String()
}

// maxIgnoreDistance is how many lines above a finding its comment may stand.
const maxIgnoreDistance = 50

// readIgnores finds the comments "# rmguard: ignore=RULE reason". It goes by the text,
// since they are written alike in every kind of file.
func (f *file) readIgnores() {
	f.ignores = map[int][]rule.Name{}
	n, offset := 0, 0
	for line := range strings.Lines(f.text) {
		n, offset = n+1, offset+len(line)
		before, directive, _ := strings.Cut(line, "rmguard:")
		directive, ok := strings.CutPrefix(strings.TrimSpace(directive), "ignore=")
		before = strings.TrimRight(before, " \t")
		if !ok || !strings.HasSuffix(before, "#") {
			continue
		}
		words := append(strings.Fields(directive), "", "")
		for name := range strings.SplitSeq(words[0], ",") {
			problem := ""
			switch {
			case !rule.Name(name).Exists():
				problem = "there is no rule " + text.Quote(name)
			case words[1] == "":
				problem = "it gives no reason"
			default:
				f.ignores[n] = append(f.ignores[n], rule.Name(name))
				continue
			}
			at := offset - len(line) + len(before) - 1
			f.add(flow.Flaw{Site: flow.Site{Command: at, Operand: at}, Rule: rule.BadIgnore, Severity: rule.Note,
				Message: "this comment silences nothing: " + problem, Fix: "Write: # rmguard: ignore=RULE reason"})
		}
	}
}

// isIgnored looks at the lines of the command that a finding is in, and the comments just above it.
func (f *file) isIgnored(line int, name rule.Name) bool {
	if len(f.ignores) == 0 {
		return false
	}
	continues := func(n int) bool {
		text := strings.TrimSpace(f.source.Line(n))
		return slices.ContainsFunc([]string{`\`, "|", "&&"}, func(end string) bool { return strings.HasSuffix(text, end) })
	}
	isComment := func(n int) bool { return strings.HasPrefix(strings.TrimLeft(f.source.Line(n), " \t@"), "#") }
	first, last := line, line
	for first > line-maxIgnoreDistance && (continues(first-1) || isComment(first-1)) {
		first--
	}
	// A finding about the whole file is on the #! line, above which nothing may stand.
	inHeading := func(n int) bool { return line == 1 && isComment(1) && isComment(n) }
	for last < line+maxIgnoreDistance && (continues(last) || inHeading(last+1)) {
		last++
	}
	for n := first; n <= last; n++ {
		if slices.Contains(f.ignores[n], name) {
			return true
		}
	}
	return false
}
