package guard

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/policy"
)

// Deleting scratch is neither kept nor logged, so a bare undo would reach past it to an older
// command. The first such deletion after a guarded command therefore leaves a mark: a link in the
// state folder, whose target is the time and the command. Nobody without a state folder has anything to undo.

// markPath is different for each host, so that a farm job does not stand between a person and their undo.
func markPath(c *account.Caller) (string, error) {
	state, err := c.StatePath()
	return fsys.Join(state, "scratch."+strings.ReplaceAll(c.Host, "/", "_")), err
}

// MarkScratch leaves the mark if one of the paths that a free command destroys is scratch.
func MarkScratch(c *account.Caller, argv, paths []string, disk *policy.Disk) {
	if !slices.ContainsFunc(paths, func(path string) bool { return disk.Scratch(path) && fsys.Exists(path) }) {
		return
	}
	mark, err := markPath(c)
	if _, absent := os.Readlink(mark); err != nil || absent == nil {
		return
	}
	const words, length = 7, 500
	line := text.Line(argv[:min(len(argv), words)])
	if len(argv) > words || len(line) > length {
		line = line[:min(len(line), length)] + " ..."
	}
	_ = os.Symlink(time.Now().UTC().Format(time.RFC3339Nano)+" "+line, mark) // the command goes on without it
}

// scratchSince returns a command line with which the caller has deleted scratch on this host after t, or "".
func scratchSince(c *account.Caller, t time.Time) string {
	mark, err := markPath(c)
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

// clearScratchMark takes the mark away, once a guarded command or an undo has followed it.
func clearScratchMark(c *account.Caller) {
	if mark, err := markPath(c); err == nil {
		_ = fsys.At(mark, fsys.Unlink)
	}
}
