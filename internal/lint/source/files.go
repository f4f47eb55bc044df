package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/shell/shellsyntax"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/sys/walk"
	"github.com/rmguard/rmguard/internal/text"
)

// Discover returns the files beneath a folder that hold shell code, sorted, and an
// error for whatever could not be read. Links to files count; links to folders do not.
func Discover(ctx context.Context, folder string) ([]string, error) {
	var (
		mu       sync.Mutex
		files    []string
		failures []error
	)
	record := func(path string, err error) {
		mu.Lock()
		defer mu.Unlock()
		path = strings.TrimPrefix(path, "./")
		if err != nil {
			failures = append(failures, Unreadable(path, err))
		} else {
			files = append(files, path)
		}
	}
	type dir = walk.Dir[struct{}]
	err := walk.Walk(ctx, []string{folder}, walk.Visitor[struct{}]{
		NamesOnly: true,
		Enter: func(d *dir) bool {
			return d.Parent == nil || !reserved.IsName(d.Name) && !slices.Contains([]string{".git", ".hg", ".svn"}, d.Name)
		},
		Entries: func(d *dir, entries []walk.Entry) {
			for _, entry := range entries {
				path := fsys.Join(d.Path(), entry.Name)
				if wanted, err := holdsShellCode(path, entry.Stat); wanted || err != nil {
					record(path, err)
				}
			}
		},
		Error: func(d *dir, name string, err error) {
			record(strings.TrimSuffix(fsys.Join(d.Path(), name), "/"), err)
		},
	})
	slices.Sort(files)
	return files, errors.Join(append(failures, err)...)
}

func holdsShellCode(path string, st fsys.Stat) (bool, error) {
	if st.IsLink() {
		st, _ = fsys.Follow(path)
	}
	if !st.IsRegular() {
		return false, nil
	}
	start, err := Read(path, 256)
	return err == nil && startsAsShellCode(FullName(path), shellsyntax.Decode(start)), err
}

// FullName returns a path with the folders above it, which may tell what it holds.
func FullName(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// Read returns a file's bytes, up to a limit.
func Read(path string, most int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, most))
}

// Unreadable words the failure to read a path.
func Unreadable(path string, err error) error {
	return fmt.Errorf("cannot read %s: %s", text.Quote(path), text.Cause(err))
}

// The languages that are not named after their interpreter.
const (
	crontab = "crontab"
	github  = "GitHub Actions"
	gitlab  = "GitLab CI"
)

func isOtherShell(language string) bool {
	return language == "csh" || language == "tcsh" || language == "fish"
}

// startsAsShellCode reports whether a file that was found in a folder holds shell code. Its start is enough to tell.
func startsAsShellCode(name, start string) bool {
	language, _ := identify(name, start)
	return wrapper.IsShell(language) || isOtherShell(language) || slices.Contains([]string{"make", crontab, github, gitlab}, language)
}

// identify returns a file's language, or "", and the options in its #! line.
func identify(name, text string) (language string, options []string) {
	first, _, _ := strings.Cut(text, "\n")
	if interpreter, ok := strings.CutPrefix(first, "#!"); ok {
		words := strings.Fields(interpreter)
		for len(words) > 1 && precedesInterpreter(words[0]) {
			words = words[1:]
		}
		if len(words) > 0 {
			words[0] = strings.TrimRight(path.Base(words[0]), "0123456789.")
			shell, _ := wrapper.ShellOf(words)
			return words[0], shell.Options
		}
	}
	return languageByName(name), nil
}

// precedesInterpreter reports whether a word of a #! line is env or busybox, or one of their options or assignments.
func precedesInterpreter(word string) bool {
	isLauncher := path.Base(word) == "env" || path.Base(word) == "busybox"
	return isLauncher || word[0] == '-' || strings.Contains(word, "=")
}

func languageByName(name string) string {
	dir, base := path.Split("/" + name)
	ext := strings.ToLower(path.Ext(base))
	switch ext {
	case ".sh", ".bash", ".command", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile":
		return "bash"
	case ".ksh", ".dash", ".zsh", ".csh", ".tcsh", ".fish":
		return ext[1:]
	case ".zshrc", ".cshrc", ".tcshrc":
		return strings.TrimSuffix(ext[1:], "rc")
	case ".mk", ".mak", ".make":
		return "make"
	case ".cron", ".crontab":
		return crontab
	case ".yml", ".yaml":
		switch {
		case strings.HasSuffix(dir, "/.github/workflows/"), strings.TrimSuffix(base, ext) == "action":
			return github
		case strings.Contains(base, "gitlab-ci"), strings.Contains(dir, "/.gitlab/"), strings.Contains(dir, "/.gitlab-ci"):
			return gitlab
		}
		return "YAML"
	case ".md", ".rst", ".json", ".toml", ".xml", ".html", ".py", ".pl", ".rb", ".js", ".go", ".c", ".h", ".ps1", ".bat":
		return ext[1:]
	}
	inCronFolder := strings.HasSuffix(dir, "/cron.d/") || strings.HasSuffix(dir, "/crontabs/")
	switch stem := strings.ToLower(strings.TrimSuffix(base, path.Ext(base))); {
	case stem == "makefile" || stem == "gnumakefile":
		return "make"
	case stem == "crontab" && !strings.ContainsAny(ext, "158"), inCronFolder && !strings.HasPrefix(base, "."):
		return crontab
	}
	return ""
}

// guessLanguage names the language of a file that was asked for, and whose name does not tell.
func guessLanguage(text string, yaml bool) string {
	has := func(starts ...string) bool {
		return slices.ContainsFunc(starts, func(start string) bool { return strings.Contains("\n"+text, "\n"+start) })
	}
	switch {
	case has("jobs:", "runs:"):
		return github
	case yaml && strings.Contains(text, "script:"), has("stages:", "  script:"):
		return gitlab
	case yaml:
		return "YAML"
	case has(".PHONY:"):
		return "make"
	case has("setenv ", "foreach "):
		return "csh"
	case isCrontab(text):
		return crontab
	}
	return "bash"
}

// Of returns the shell code in a file. Text must be decoded already.
func Of(name, text string) Extract {
	language, options := identify(name, text)
	if language == "" || language == "YAML" {
		language = guessLanguage(text, language == "YAML")
	}
	if wrapper.IsShell(language) {
		language = cmp.Or(execedLanguage(text), language)
	}
	var e Extract
	switch {
	case language == "make":
		e.makefile(text)
	case language == crontab:
		e.crontab(text)
	case language == github || language == gitlab:
		e.pipeline(language, text)
	case wrapper.IsShell(language):
		e.Scripts = []Script{{Code: text, Setting: flow.Setting{Shell: language, Options: options}, Whole: true, Inexact: language == "zsh"}}
	default:
		e.skip(0, language)
	}
	return e
}

func (e *Extract) skip(offset int, language string) {
	e.Gaps = append(e.Gaps, flow.Gap(offset, rule.NotAnalysed, "this is "+language+", which is not analysed", "Review what it deletes yourself, or rewrite it in sh or bash."))
}

// execedLanguage returns the language of a program that uses #!/bin/sh only to start its real interpreter.
func execedLanguage(text string) string {
	first := firstCodeLine(text[:min(len(text), 4096)], func(string) bool { return true })
	execs := strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(first, "eval "), `'"`), "exec")
	for _, language := range []string{"tclsh", "wish", "expect", "perl", "python", "ruby", "guile", "csh"} {
		if execs && strings.Contains(first, language) && strings.Contains(first, "$0") {
			return language
		}
	}
	return ""
}

// firstCodeLine returns, trimmed, the first line that is wanted and is neither blank nor a comment.
func firstCodeLine(text string, wanted func(string) bool) string {
	for l := range strings.Lines(text) {
		l = strings.TrimSpace(l)
		if l != "" && l[0] != '#' && wanted(l) {
			return l
		}
	}
	return ""
}
