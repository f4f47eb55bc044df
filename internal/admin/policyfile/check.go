// Package policyfile helps an admin with a policy file: it starts, checks, compares and edits one.
// What a file means is decided by the policy package alone, so the checker and the guard agree.
package policyfile

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/yamlform"
	"github.com/rmguard/rmguard/policy"
)

// Schema is the JSON Schema of a policy file in its usual spelling, for editors.
//
//go:embed schema.json
var Schema string

// A Report holds the problems of one file.
type Report struct {
	File     string
	Problems []policy.Problem
	Content  []byte
}

// Check finds the errors and warnings in a file's content.
func Check(name string, data []byte) Report {
	accounts := policy.Accounts{
		HasUser:  func(name string) bool { _, ok := account.Lookup(name); return ok },
		HasGroup: func(name string) bool { _, ok := account.LookupGroup(name); return ok },
	}
	return Report{name, policy.Check(name, data, accounts), data}
}

// CheckSources checks every file that rm would read, and points out those that it would overlook.
func CheckSources() []Report {
	var reports []Report
	_, err := policy.Load(os.Getenv)
	broken, _ := errors.AsType[*policy.Error](err)
	for _, file := range policy.Files(os.Getenv) {
		if st, err := os.Stat(file); err == nil && st.Mode().IsRegular() {
			if data, err := Read(file); err == nil {
				reports = append(reports, Check(file, data))
				continue
			}
		}
		if broken != nil {
			others := func(p policy.Problem) bool { return p.File != file }
			reports = append(reports, Report{File: file, Problems: slices.DeleteFunc(slices.Clone(broken.Problems), others)})
		}
	}
	return append(reports, misnamed()...)
}

// misnamed finds files that look like policies but are not read.
func misnamed() []Report {
	const yamlExtensions = ".[yY]*[lL]"
	var reports []Report
	for _, stem := range []string{MachineFile, filepath.Dir(MachineFile) + "/policy.d/[^.]*", escapeGlob(userFile())} {
		files, _ := filepath.Glob(strings.TrimSuffix(stem, ".yaml") + yamlExtensions)
		for _, file := range files {
			if ext := filepath.Ext(file); ext != ".yaml" && file != os.Getenv("RMGUARD_POLICY") {
				reports = append(reports, Report{File: file, Problems: []policy.Problem{{
					Position: policy.Position{File: file, Line: 1, Column: 1}, Warning: true,
					Message: "this file is not read, because its name ends in " + text.Safe(ext), Hint: "rename it to end in .yaml",
				}}})
			}
		}
	}
	return reports
}

// Count returns the numbers of errors and of warnings.
func (r Report) Count() (errs, warnings int) {
	for _, p := range r.Problems {
		if p.Warning {
			warnings++
		}
	}
	return len(r.Problems) - warnings, warnings
}

// Severity returns "error" or "warning".
func Severity(p policy.Problem) string {
	if p.Warning {
		return "warning"
	}
	return "error"
}

// Print shows each problem under its line, with a caret.
func (r Report) Print(w io.Writer) {
	lines := strings.Split(yamlform.Normalize(r.Content), "\n")
	for _, p := range r.Problems {
		fmt.Fprintf(w, "%s:%d:%d: %s: %s\n", text.Safe(p.File), p.Line, p.Column, Severity(p), p.Message)
		if p.Line >= 1 && p.Line <= len(lines) && lines[p.Line-1] != "" {
			shown, before := excerpt(lines[p.Line-1], p.Column)
			fmt.Fprintf(w, "%5d | %s\n      | %s^\n", p.Line, shown, strings.Repeat(" ", before))
		}
		if p.Hint != "" {
			fmt.Fprintf(w, "      = %s\n", p.Hint)
		}
	}
}

// excerpt returns the part of a line around a column, escaped, and the width of what precedes it.
func excerpt(line string, column int) (shown string, before int) {
	const around = 80
	runes := []rune(line)
	at := min(max(column-1, 0), len(runes))
	left := text.Safe(string(runes[max(at-around, 0):at]))
	return left + text.Safe(string(runes[at:min(at+around, len(runes))])), ansi.StringWidth(left)
}

// Summary says in a line whether the file can be used.
func (r Report) Summary() string {
	errs, warnings := r.Count()
	parts := []string{text.Plural(int64(errs), "error")}
	if p, err := policy.Parse(r.File, r.Content); err == nil {
		parts = []string{"valid", text.Plural(int64(len(fileRules(p))), "rule")}
		if n := len(p.Backups()); n > 0 {
			parts = append(parts, text.Plural(int64(n), "backup"))
		}
	} else if errs == 0 {
		parts = nil
	}
	if warnings > 0 {
		parts = append(parts, text.Plural(int64(warnings), "warning"))
	}
	return text.Safe(r.File) + ": " + strings.Join(parts, ", ")
}

// fileRules leaves out the built-in rules.
func fileRules(p *policy.Policy) []*policy.Rule {
	return slices.DeleteFunc(p.Rules(), (*policy.Rule).Builtin)
}
