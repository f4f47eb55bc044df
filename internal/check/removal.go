package check

import (
	"cmp"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/guard"
	"github.com/rmguard/rmguard/internal/shell/program"
	"github.com/rmguard/rmguard/internal/shell/wrapper"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/original"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

// toolOf returns "rm" or "mv" and its arguments, if words call one of them or do the same.
func toolOf(words []string) (tool string, args []string) {
	if len(words) == 0 || !wrapper.Installed(words[0]) && !isShim(words[0]) {
		return "", nil
	}
	if tool = path.Base(words[0]); tool == "rmguard" && len(words) > 1 {
		tool, words = words[1], words[1:]
	}
	switch args = words[1:]; {
	case tool == "rm", tool == "mv":
		return tool, args
	case slices.ContainsFunc(args, program.IsOption):
	case tool == "unlink" && len(args) == 1:
		return "rm", args
	case tool == "rmdir":
		return "rm", append([]string{"-d"}, args...)
	}
	return "", nil
}

// bypasses reports whether a program that toolOf accepts runs without the shim.
func bypasses(name string) bool {
	if path.IsAbs(name) {
		return !isShim(name)
	}
	return name == "unlink" || name == "rmdir"
}

func isShim(name string) bool {
	self, err := os.Executable()
	if err != nil || !path.IsAbs(name) {
		return false
	}
	a, errA := fsys.Follow(self)
	b, errB := fsys.Follow(name)
	return errA == nil && errB == nil && a.Same(b)
}

// judgeRemoval judges an rm or mv, and returns what it would change.
func (j *judge) judgeRemoval(s *Step, tool string, args []string) (made []change) {
	cmd := argv.Parse(tool, args, s.process().LookupEnv)
	if runtime.GOOS == "darwin" {
		if found, err := original.Find(tool); err == nil && found.IsBSD() {
			cmd = argv.ParseBSD(tool, args)
		}
	}
	inv, err := plan.Make(cmd, s.Dir, j.policy.OnDisk())
	if err != nil {
		s.markUnknown(err.Error())
		return nil
	}
	d := guard.Engine{Policy: j.policy}.Decide(j.ctx, guard.Request{Caller: j.caller, Plan: &inv.Plan})
	s.Invocation, s.Decision, s.Verdict = inv, d, Verdict(d.Verdict)
	switch s.Verdict {
	case Denied:
		s.Reason = d.Refusal.Why
	case Guarded:
		s.Reason = text.Word(d.Hits[0].Root) + " is protected by " + d.Hits[0].Rule.Source.String()
		if len(d.Allowed) > 0 && !d.Asks() {
			s.Reason += ", but nobody would be asked (" + strings.Join(d.Allowed, ", ") + ")"
		}
	}
	s.markUnknown(j.whyShimMayDiffer(s, cmd))

	// Less on the disk only gives a plain rm less to do.
	s.dependencies.ignoresRemovals = tool == "rm" && (!cmd.Dir || cmd.Recursive)
	for _, name := range append([]string{cmd.TargetDir}, cmd.Operands...) {
		if name != "" {
			s.dependencies.trees = append(s.dependencies.trees, s.absolute(name))
		}
	}
	s.dependencies.inputs = append(s.dependencies.inputs, policy.Files(j.caller.Getenv)...)
	if tool == "mv" {
		// Moving things into a folder does not depend on what else is in it.
		s.dependencies.trees, s.dependencies.tested = moveDependencies(s, cmd)
	}
	if s.Verdict == Free {
		s.markUnknown(j.sweepAfterRemovals(&inv.Plan))
	}
	if j.history.dependencyOnSteps(s.dependencies, -1) != "" && !s.Concurrent && j.independentOfEarlierSteps(s, cmd) {
		made, s.uncounted = j.possibleChanges(s), true
		s.dependencies = dependencies{}
	}
	for _, e := range inv.Effects {
		made = append(made, change{e.Path, removed})
		if cmd.Exchange || e.Kind == effect.Overwrite {
			made = append(made, change{e.Path, placed})
		}
		if e.To != "" {
			made = append(made, change{e.To, arrivalKind(e.Stat)})
		}
		if e.To != "" && cmd.Backup != argv.BackupNone {
			// The backup's name may be any in that folder.
			made = append(made, change{path.Dir(e.To), placed})
		}
	}
	return made
}

// moveDependencies narrows the destination of an mv to the names that it would take.
func moveDependencies(s *Step, cmd argv.Command) (trees, tested []string) {
	trees, tested = s.dependencies.trees, s.dependencies.tested
	switch {
	case len(trees) == 0 || cmd.Backup != argv.BackupNone:
		return trees, tested
	case cmd.TargetDir != "":
		trees, tested = trees[1:], append(tested, trees[0])
	default:
		trees, tested = trees[:len(trees)-1], append(tested, trees[len(trees)-1])
	}
	destination := tested[len(tested)-1]
	if cmd.NoTargetDir {
		return s.dependencies.trees, tested
	}
	var taken []string
	for _, source := range trees {
		_, name := fsys.Split(source)
		taken = append(taken, fsys.Join(destination, name))
	}
	return append(taken, trees...), tested
}

// whyShimMayDiffer says why the shim might see the step otherwise than check does.
func (j *judge) whyShimMayDiffer(s *Step, cmd argv.Command) string {
	getenv := s.process().Getenv
	for _, name := range []string{"RMGUARD_POLICY", "XDG_CONFIG_HOME", "HOME"} {
		if value := getenv(name); value != "" && value != j.caller.Getenv(name) {
			return "the line changes $" + name + ", and so the policy"
		}
	}
	if why := j.whyUserMayDiffer(s); why != "" {
		return why
	}
	if slices.ContainsFunc([]string{" !!", " !$", " !*", " !^"}, func(event string) bool { return strings.Contains(s.Text, event) }) {
		return "an interactive shell would take the ! from its history"
	}
	if s.Verdict == Free && len(s.Listed) > 0 && strings.Contains(s.Text, "**") {
		return "** reaches into every folder in zsh and fish, and in bash under globstar"
	}
	locale, _, _ := strings.Cut(cmp.Or(getenv("LC_ALL"), getenv("LC_COLLATE"), getenv("LANG")), ".")
	globIsDestination := cmd.Tool == "mv" && cmd.TargetDir == "" && endsInGlob(s)
	if globIsDestination && !slices.Contains([]string{"", "C", "POSIX"}, locale) {
		return "which match is the destination depends on how the locale sorts names"
	}
	return ""
}

func (j *judge) whyUserMayDiffer(s *Step) string {
	if s.User == "" || s.Verdict != Free {
		return ""
	}
	if me := j.caller.User(); me.UID != 0 && s.User != me.Name {
		return "it runs as " + text.Word(s.User) + ", who may reach files that you cannot"
	}
	return ""
}

// sweepAfterRemovals says whether earlier removals leave a guarded folder with no more
// entries than the plan takes, which would make the plan a sweep.
func (j *judge) sweepAfterRemovals(p *effect.Plan) string {
	taken := map[string]int{}
	for _, e := range p.Effects {
		taken[path.Dir(e.Path)]++
	}
	for dir, count := range taken {
		if _, thinned := j.history.parents[change{dir, removed}]; !thinned || count < 2 || len(j.disk.SweepHits(dir)) == 0 {
			continue
		}
		names, _ := fsys.NamesAt(unix.AT_FDCWD, dir)
		for _, name := range names {
			if _, gone := j.history.at[change{fsys.Join(dir, name), removed}]; !gone && name[0] != '.' {
				count--
			}
		}
		if count >= 0 {
			return "after the commands before it, it may name all that is left in " + text.Word(dir)
		}
	}
	return ""
}

// whyOverwriteIsUnknown says why it cannot be called free that writer opens name. No shim
// stands between it and the file, so there is no other verdict to give.
func (j *judge) whyOverwriteIsUnknown(writer, name string) string {
	switch name {
	case "/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty":
		return ""
	}
	r := j.history.resolve(name)
	stat, err := fsys.Lstat(r.end)
	what := writer + " would overwrite " + text.Word(r.end)
	switch {
	case r.special:
		return "what " + text.Word(name) + " leads to depends on the shell that opens it"
	case err != nil, stat.IsDir(), stat.Type() == unix.S_IFIFO:
		return ""
	case !stat.IsRegular():
		return what + ", a device"
	case reserved.InPath(r.end):
		return what + ", which is in the trash"
	}
	if hits := j.disk.Hits(r.end); len(hits) > 0 {
		return what + ", protected by " + hits[0].Rule.Source.String() + ", and nothing would stop or undo it"
	}
	if stat.Nlink > 1 {
		return what + ", which may be protected under another name"
	}
	return ""
}

// endsInGlob reports whether the last word, redirections aside, is a glob.
func endsInGlob(s *Step) bool {
	words := strings.Fields(s.Text)
	if i := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word, "<>") }); i > 0 {
		words = words[:i]
	}
	return len(s.Listed) > 0 && strings.ContainsAny(words[len(words)-1], "*?[")
}
