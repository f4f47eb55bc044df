package source

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rmguard/rmguard/internal/lint/flow"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
)

// crontab makes a script of each job, with the variables set above it.
func (e *Extract) crontab(text string) {
	shell, prelude := "sh", ""
	for _, l := range lines(text) {
		l = l.from(0)
		if name, value := cronAssignment(l.text); name != "" {
			if name == "SHELL" {
				shell = path.Base(value)
			}
			if e.spend(len(prelude) / 8) {
				prelude += "export " + name + "='" + strings.ReplaceAll(value, "'", `'\''`) + "'\n"
			}
			continue
		}
		job, ok := afterSchedule(l)
		switch {
		case !ok:
		case !wrapper.IsShell(shell):
			e.skip(job.offset, shell)
		default:
			b := builder{Extract: e}
			b.insert(prelude, job.offset)
			b.cronCommand(withoutUser(job))
			b.finish(flow.Setting{Shell: shell, Dir: "~"}, false)
		}
	}
}

// cronAssignment returns the variable that a line sets, or "".
func cronAssignment(text string) (name, value string) {
	name, value, assigns := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	if !assigns || !syntax.ValidName(name) {
		return "", ""
	}
	return name, strings.Trim(strings.TrimSpace(value), `"'`)
}

// cronCommand copies a command as cron passes it on: up to the first % that has no backslash.
func (b *builder) cronCommand(job line) {
	for {
		before, after, percent := strings.Cut(job.text, "%")
		kept, escaped := strings.CutSuffix(before, `\`)
		if !percent || !escaped {
			b.copy(before, job.offset)
			return
		}
		b.copy(kept+"%", job.offset)
		job = line{after, job.offset + len(before) + 1}
	}
}

func afterSchedule(l line) (line, bool) {
	for field := range 5 {
		word, rest := l.word()
		if field == 0 && strings.HasPrefix(word, "@") {
			return rest, true
		}
		if word == "" || field < 2 && strings.Trim(word, "0123456789*,/-~H") != "" {
			return l, false
		}
		l = rest
	}
	return l, l.text != ""
}

// withoutUser drops the account that the system's crontabs name before the command. Nothing
// in a file says which kind it is, so a first word that is no command we know is dropped.
func withoutUser(job line) line {
	word, rest := job.word()
	startsCommand := wrapper.IsShell(word) || wrapper.Skip([]string{word}).Wrappers != nil || syntax.IsKeyword(word)
	isCommand := startsCommand || slices.Contains([]string{"cd", "echo", "eval", "export", "find", "logger", "ls", "mkdir", "mv", "printf", "rm", "set", "shred", "source", "ssh", "su", "test"}, word)
	next, _ := rest.word()
	isAccount := syntax.ValidName(strings.NewReplacer("-", "_", ".", "_").Replace(word)) && word[0] != '.'
	commandFollows := next != "" && !strings.ContainsAny(next[:1], "-&|;<>") && word+" "+next != "git clean"
	if isAccount && !isCommand && commandFollows {
		return rest
	}
	return job
}

func isCrontab(text string) bool {
	first := firstCodeLine(text, func(l string) bool {
		name, _ := cronAssignment(l)
		return name == ""
	})
	_, ok := afterSchedule(line{text: first})
	return ok
}
