package source

import (
	"path"
	"slices"
	"strings"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/lint/rule"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
)

// The languages that are not named after their interpreter.
const (
	crontab = "crontab"
	github  = "GitHub Actions"
	gitlab  = "GitLab CI"
)

func isBourne(language string) bool {
	_, ok := wrapper.ShellOf([]string{language})
	return ok
}

func isOtherShell(language string) bool {
	return language == "csh" || language == "tcsh" || language == "fish"
}

// Wanted reports whether a file that was found in a folder holds shell code. Its start is enough to tell.
func Wanted(name, start string) bool {
	language, _ := identify(name, start)
	return isBourne(language) || isOtherShell(language) || slices.Contains([]string{"make", crontab, github, gitlab}, language)
}

// identify returns a file's language, or "", and the options in its #! line.
func identify(name, text string) (language string, options []string) {
	first, _, _ := strings.Cut(text, "\n")
	if interpreter, ok := strings.CutPrefix(first, "#!"); ok {
		words := strings.Fields(interpreter)
		for len(words) > 1 && (path.Base(words[0]) == "env" || path.Base(words[0]) == "busybox" || words[0][0] == '-' || strings.Contains(words[0], "=")) {
			words = words[1:]
		}
		if len(words) > 0 {
			words[0] = strings.TrimRight(path.Base(words[0]), "0123456789.")
			shell, _ := wrapper.ShellOf(words)
			return words[0], shell.Options
		}
	}
	return byName(name), nil
}

func byName(name string) string {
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
	switch stem := strings.ToLower(strings.TrimSuffix(base, path.Ext(base))); {
	case stem == "makefile" || stem == "gnumakefile":
		return "make"
	case stem == "crontab" && !strings.ContainsAny(ext, "158"), base[:min(len(base), 1)] != "." && (strings.HasSuffix(dir, "/cron.d/") || strings.HasSuffix(dir, "/crontabs/")):
		return crontab
	}
	return ""
}

// guess names the language of a file that was asked for, and whose name does not tell.
func guess(text string, yaml bool) string {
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
		language = guess(text, language == "YAML")
	}
	if hidden := behindShell(text); hidden != "" && isBourne(language) {
		language = hidden
	}
	var e Extract
	switch {
	case language == "make":
		e.makefile(text)
	case language == crontab:
		e.crontab(text)
	case language == github || language == gitlab:
		e.pipeline(language, text)
	case isBourne(language):
		e.Scripts = []Script{{Code: text, Setting: flow.Setting{Shell: language, Options: options}, Whole: true, Inexact: language == "zsh"}}
	default:
		e.skip(0, language)
	}
	return e
}

func (e *Extract) skip(offset int, language string) {
	e.Gaps = append(e.Gaps, Gap{offset, rule.NotAnalysed, "this is " + language + ", which is not analysed", "Review what it deletes yourself, or rewrite it in sh or bash."})
}

// behindShell returns the language of a program that uses #!/bin/sh only to start its real interpreter.
func behindShell(text string) string {
	for l := range strings.Lines(text[:min(len(text), 4096)]) {
		if l = strings.TrimSpace(l); l == "" || l[0] == '#' {
			continue
		}
		for _, language := range []string{"tclsh", "wish", "expect", "perl", "python", "ruby", "guile", "csh"} {
			if strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(l, "eval "), `'"`), "exec") && strings.Contains(l, language) && strings.Contains(l, "$0") {
				return language
			}
		}
		break
	}
	return ""
}
