package guard

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/effect/plan"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/parse/argv"
	"github.com/rmguard/rmguard/policy"
)

// Deleting scratch is neither kept nor logged, so a bare undo would reach past it to an older
// command. The first such deletion after a guarded command therefore leaves a mark: a link in the
// state folder, whose target is the time and the command. Nobody without a state folder has anything to undo.

// markPath is different for each host, so that a farm job does not stand between a person and their undo.
func markPath() (string, error) {
	state, err := account.Self().StatePath()
	host, _ := os.Hostname()
	return fsys.Join(state, "scratch."+strings.ReplaceAll(host, "/", "_")), err
}

// markScratch leaves the mark if one of the paths that cmd destroys is scratch.
func markScratch(cmd argv.Command, paths []string, disk *policy.Disk) {
	if !disk.MetScratch() || !slices.ContainsFunc(paths, func(path string) bool { return disk.Scratch(path) && fsys.Exists(path) }) {
		return
	}
	mark, err := markPath()
	if _, absent := os.Readlink(mark); err != nil || absent == nil {
		return
	}
	const words, length = 6, 500
	line := text.Line(append([]string{cmd.Tool}, cmd.Args[:min(len(cmd.Args), words)]...))
	if len(cmd.Args) > words || len(line) > length {
		line = line[:min(len(line), length)] + " ..."
	}
	_ = os.Symlink(time.Now().UTC().Format(time.RFC3339Nano)+" "+line, mark) // the command goes on without it
}

func destroyedBy(p *plan.Plan) (paths []string) {
	for _, e := range p.Effects {
		if e.Kind != plan.Move {
			paths = append(paths, e.Path)
		}
	}
	return paths
}

// ScratchSince returns a command line with which the caller has deleted scratch on this host after t, or "".
func ScratchSince(t time.Time) string {
	mark, err := markPath()
	if err != nil {
		return ""
	}
	target, _ := os.Readlink(mark)
	when, line, _ := strings.Cut(target, " ")
	if at, err := time.Parse(time.RFC3339Nano, when); err != nil || !at.After(t) {
		return ""
	}
	return text.Safe(line)
}

// ForgetScratch takes the mark away, once a guarded command or an undo has followed it.
func ForgetScratch() {
	if mark, err := markPath(); err == nil {
		_ = os.Remove(mark)
	}
}
