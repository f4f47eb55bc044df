package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"
)

const (
	systemRm = "/bin/rm"
	large    = 100_000
)

func (w *workspace) rows(peer string) []row {
	rm := w.bin + "/rm"
	rows := []row{
		{"`rm -f file`, 10 rules, to GNU rm", "3.0", 1000, w.removeFiles(rm, 10, 1), w.removeFiles(systemRm, 10, 1)},
		{"The same with 1,000 rules, to 10 rules", "none", 100, w.removeFiles(rm, 1000, 1), w.removeFiles(rm, 10, 1)},
		{"`rm -f` of 50,000 operands, to GNU rm", "1.5", 11, w.removeFiles(rm, 10, 50_000), w.removeFiles(systemRm, 10, 50_000)},
		{"`rm -rf` of 100,000 unprotected files, to GNU rm", "1.05", 21, w.remove(rm, "free"), w.remove(systemRm, "free")},
		{"`rmguard check` of 100,000 files, to `du -s`", "0.8", 41, w.check, w.du},
		{"Guarded, unattended `rm -rf` of them, to GNU rm", "0.5", 11, w.trash, w.remove(systemRm, "farm")},
		{"Purge of them, to GNU `rm -rf`", "0.8", 11, w.purge, w.remove(systemRm, "farm")},
		{"First frame on 100,000 files, to 10 files", "flat", 41, w.firstFrame(large), w.firstFrame(10)},
		{"First frame on 1,000,000 files, to 100,000", "flat", 41, w.firstFrame(10 * large), w.firstFrame(large)},
		{"Undo of a folder of 100,000 files, to 10 files", "flat", 21, w.undo(large), w.undo(10)},
		{"Preview of 1,000,000 files, to 100,000", "12", 5, w.preview(10 * large), w.preview(large)},
		{"Guarded `mv` of 48,000 files to another file system, to GNU mv", "none", 5, w.move(w.bin+"/mv", 48_000), w.move("/bin/mv", 48_000)},
		{"The same, to 12,000 files", "4", 5, w.move(w.bin+"/mv", 48_000), w.move(w.bin+"/mv", 12_000)},
		{"Undo of that move, to GNU mv", "none", 5, w.undoMove(48_000), w.move("/bin/mv", 48_000)},
	}
	if peer != "" {
		rows = append(rows, row{"`rm -f file` by the peer, to GNU rm", "none", 1000, w.removeFiles(peer, 10, 1), w.removeFiles(systemRm, 10, 1)})
	}
	return rows
}

func (w *workspace) rmguard(args ...string) time.Duration {
	return w.timeRun(0, w.command(10, w.bin+"/rmguard", args...))
}

// removeFiles removes n plain files that it names one by one.
func (w *workspace) removeFiles(rm string, rules, n int) side {
	return func() time.Duration {
		args := []string{"-f"}
		for i := range n {
			args = append(args, fmt.Sprint("free/", i))
			must(os.WriteFile(w.path(args[i+1]), nil, 0o644))
		}
		defer w.wantGone(args[n])
		return w.timeRun(0, w.command(rules, rm, args...))
	}
}

func (w *workspace) wantGone(rel string) {
	if _, err := os.Lstat(w.path(rel)); err == nil {
		must(fmt.Errorf("%s was not removed", rel))
	}
}

func (w *workspace) remove(rm, in string) side {
	return func() time.Duration {
		defer w.wantGone(in + "/tree")
		return w.timeRun(0, w.command(10, rm, "-rf", w.tree(in+"/tree", large)))
	}
}

// protectedTree returns a protected tree of n files, which is made once.
func (w *workspace) protectedTree(n int) string { return w.tree(fmt.Sprint("asks/", n), n) }

func (w *workspace) check() time.Duration {
	return w.timeRun(1, w.command(10, w.bin+"/rmguard", "check", "rm -rf "+w.protectedTree(large)))
}

func (w *workspace) du() time.Duration {
	return w.timeRun(0, w.command(10, "du", "-s", w.protectedTree(large)))
}

func (w *workspace) trash() time.Duration {
	defer w.rmguard("trash", "purge", "--all")
	return w.remove(w.bin+"/rm", "farm")()
}

// purge names the operation, so that root does not search the other trees for stores.
func (w *workspace) purge() time.Duration {
	w.remove(w.bin+"/rm", "farm")()
	listing, err := w.command(10, w.bin+"/rmguard", "trash", "list", "--json", "farm").Output()
	must(err)
	var ops []struct{ ID string }
	must(json.Unmarshal(listing, &ops))
	defer w.wantGone(fmt.Sprint("farm/.rmguard/trash.", os.Getuid()))
	return w.rmguard("trash", "purge", ops[0].ID)
}

func (w *workspace) undo(n int) side {
	return func() time.Duration {
		w.rmguard("rm", "-rf", w.tree(fmt.Sprint("farm/undo", n), n))
		return w.rmguard("undo")
	}
}

func (w *workspace) firstFrame(n int) side {
	return func() time.Duration {
		elapsed, _ := w.timeUntil("cancel", w.command(10, w.bin+"/rm", "-rf", w.protectedTree(n)))
		return elapsed
	}
}

// preview waits for the share of the tree, which is shown when the count is done.
func (w *workspace) preview(n int) side {
	return func() time.Duration {
		elapsed, peak := w.timeUntil("100%", w.command(10, w.bin+"/rm", "-rf", w.protectedTree(n)))
		w.peak = max(w.peak, peak)
		return elapsed
	}
}

// moveAcross moves n protected files to the file system of the binary, and returns how long that took.
func (w *workspace) moveAcross(mv string, n int) time.Duration {
	var args []string
	for _, dir := range []string{w.path("farm/x"), w.bin + "/far"} {
		must(os.RemoveAll(dir))
		must(os.MkdirAll(dir, 0o755))
	}
	for i := range n {
		args = append(args, fmt.Sprint("farm/x/", i))
		must(os.WriteFile(w.path(args[i]), nil, 0o644))
	}
	defer w.wantGone(args[n-1])
	return w.timeRun(0, w.command(10, mv, append(args, w.bin+"/far")...))
}

func (w *workspace) move(mv string, n int) side {
	return func() time.Duration {
		defer w.rmguard("trash", "purge", "--all")
		return w.moveAcross(mv, n)
	}
}

func (w *workspace) undoMove(n int) side {
	return func() time.Duration {
		w.moveAcross(w.bin+"/mv", n)
		return w.rmguard("undo")
	}
}
