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
	"io"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/lint/source"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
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
	var data []byte
	var err error
	if path == Stdin {
		data, err = io.ReadAll(io.LimitReader(stdin, shellsyntax.MaxSize+1))
	} else {
		data, err = source.Read(path)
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
