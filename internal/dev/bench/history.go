package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A usedShow is a tree and a HOME in which a shell loop has removed so many files, one at a time.
type usedShow struct {
	removals int
	purged   bool
}

const loopLength = 2000

func (w *workspace) historyRows() []row {
	few, many := usedShow{removals: 20}, usedShow{removals: 20_000}
	return []row{
		{"Bare `undo` after 20,000 operations, to after 20", "2", 41, w.undoIn(many), w.undoIn(few)},
		{"The same once they are purged", "2", 41, w.undoIn(usedShow{20_000, true}), w.undoIn(usedShow{20, true})},
		{"`trash list --since` after 20,000 operations, to after 20", "5", 41, w.listSince(many), w.listSince(few)},
		{"A purge with nothing due after 20,000 operations, to after 20", "5", 41, w.idlePurge(many), w.idlePurge(few)},
		{"Processor time of a loop that removes 2,000 files, to the same with GNU rm", "4", 7, w.loop(w.bin + "/rm"), w.loop(systemRm)},
		{"`undo --job` of that loop, to the loop itself", "none", 3, w.undoLoop, w.timeLoop},
	}
}

// diskPerRemoval prints how much the trash and the logs take up for each removal of a loop.
func (w *workspace) diskPerRemoval() {
	var blocks int64
	must(filepath.WalkDir(w.used(usedShow{removals: loopLength}), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			blocks += info.Sys().(*syscall.Stat_t).Blocks
		}
		return err
	}))
	fmt.Printf("\nDisk for each of 2,000 empty files that a loop removes: %.1f KB (target: 3 KB)\n", float64(blocks)*512/1000/loopLength)
}

// newShow makes a tree with empty files in one shot, and returns the folder that holds it, a HOME and a policy.
func (w *workspace) newShow(name string, files int) string {
	top := w.path(name)
	must(os.RemoveAll(top))
	for _, dir := range []string{"/home", "/show/ts2/shots/010"} {
		must(os.MkdirAll(top+dir, 0o755))
	}
	must(os.WriteFile(top+"/policy.yaml", fmt.Appendf(nil, "version: 1\nprotect:\n  - {path: %s/show/*, require: none}\n", top), 0o644))
	for i := range files {
		must(os.WriteFile(fmt.Sprintf("%s/show/ts2/shots/010/beauty.%d.exr", top, 1001+i), nil, 0o644))
	}
	return top
}

func (w *workspace) inShow(top, program string, args ...string) *exec.Cmd {
	cmd := w.command(10, program, args...)
	cmd.Dir, cmd.Env = top+"/show/ts2/shots/010", append(cmd.Env, "HOME="+top+"/home", "RMGUARD_POLICY="+top+"/policy.yaml")
	return cmd
}

func (w *workspace) loopIn(top, rm string) *exec.Cmd {
	return w.inShow(top, "sh", "-ec", `for f in *.exr; do "$0" "$f"; done`, rm)
}

// used returns the folder of a usedShow, which is made once.
func (w *workspace) used(h usedShow) string {
	name := fmt.Sprint("used-", h.removals, "-", h.purged)
	if _, err := os.Stat(w.path(name)); err == nil {
		return w.path(name)
	}
	top := w.newShow(name, h.removals)
	w.timeRun(0, w.loopIn(top, w.bin+"/rm"))
	if h.purged {
		w.timeRun(0, w.inShow(top, w.bin+"/rmguard", "trash", "purge", "--all"))
	}
	return top
}

func (w *workspace) removeOne(top string) {
	must(os.WriteFile(top+"/show/ts2/shots/010/one", nil, 0o644))
	w.timeRun(0, w.inShow(top, w.bin+"/rm", "one"))
}

func (w *workspace) undoIn(h usedShow) side {
	return func() time.Duration {
		w.removeOne(w.used(h))
		return w.timeRun(0, w.inShow(w.used(h), w.bin+"/rmguard", "undo"))
	}
}

func (w *workspace) listSince(h usedShow) side {
	return func() time.Duration {
		top := w.used(h)
		var out strings.Builder
		cmd := w.inShow(top, w.bin+"/rmguard", "trash", "list", "--since", time.Now().Format(time.RFC3339Nano))
		cmd.Stdout = &out
		w.removeOne(top)
		elapsed := w.timeRun(0, cmd)
		if lines := strings.Count(out.String(), "\n"); lines != 2 {
			must(fmt.Errorf("trash list printed %d lines, want 2", lines))
		}
		w.timeRun(0, w.inShow(top, w.bin+"/rmguard", "undo"))
		return elapsed
	}
}

func (w *workspace) idlePurge(h usedShow) side {
	return func() time.Duration { return w.timeRun(0, w.inShow(w.used(h), w.bin+"/rmguard", "trash", "purge")) }
}

// loop returns the processor time of the shell and all its commands.
func (w *workspace) loop(rm string) side {
	return func() time.Duration {
		cmd := w.loopIn(w.newShow("loop", loopLength), rm)
		w.timeRun(0, cmd)
		return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
}

func (w *workspace) timeLoop() time.Duration {
	return w.timeRun(0, w.loopIn(w.newShow("loop", loopLength), w.bin+"/rm"))
}

func (w *workspace) undoLoop() time.Duration {
	w.timeLoop()
	return w.timeRun(0, w.inShow(w.path("loop"), w.bin+"/rmguard", "undo", "--job"))
}
